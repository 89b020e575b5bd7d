from .figures import plot_fit as plot_fit
from .figures import plot_groups as plot_groups
from .figures import plot_likelihood as plot_likelihood
from .figures import plot_ranking as plot_ranking
from .reports import write_report as write_report
