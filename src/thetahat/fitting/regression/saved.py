"""A regression's terms and links in a saved fit. They are data: the formula is kept only to be shown."""

from typing import Any

from thetahat.data.design.matrix import Design
from thetahat.data.design.products import Products, coding_of, width_of
from thetahat.errors import DataError
from thetahat.estimate.result import Result
from thetahat.fitting.regression.request import Sources
from thetahat.fitting.regression.result import RegressionFit
from thetahat.likelihood.regression.links import LINKS, link_for
from thetahat.likelihood.regression.task import Predictor
from thetahat.report.record import strict


def record_of(result: Result, sources: Sources) -> dict[str, Any]:
    predictors = []
    for predictor in sources.predictors:
        recipe = sources.recipes.get(predictor.parameter)
        entry: dict[str, Any] = {
            "parameter": predictor.parameter,
            "link": predictor.link.name,
            "terms": predictor.design.terms,
        }
        if recipe is not None:
            entry |= {"formula": recipe.text, "products": recipe.products}
        predictors.append(entry)
    record = {"predictors": predictors, "offsets": sources.offsets, "known": sources.known}
    return dict(strict(record | {"dependences": result.details.get("dependences", [])}))


def restored(result: Result, record: Any) -> RegressionFit:
    try:
        sources = _sources(result, record)
        result.details["dependences"] = [{name: float(nil[name]) for name in nil} for nil in record["dependences"]]
    except DataError:
        raise
    except (KeyError, TypeError, ValueError, AttributeError, IndexError) as error:
        raise DataError(f"'regression' is not as it was written ({type(error).__name__}: {error}).") from None
    return RegressionFit(result, None, sources)


def _sources(result: Result, record: dict[str, Any]) -> Sources:
    if result.family is None:
        raise DataError("A regression must have a family.")
    parameters = {parameter.name: parameter for parameter in result.family.parameters}
    sources = Sources(offsets=dict(record["offsets"]), known=dict(record["known"]))
    for entry in record["predictors"]:
        name, terms = entry["parameter"], tuple(entry["terms"])
        link = link_for(parameters[name], entry["link"] if entry["link"] in LINKS else None)
        _require(link.name == entry["link"], f"a known link for {name}")
        sources.predictors.append(Predictor(name, link, Design.without_rows(terms)))
        if "formula" in entry:
            _check_products(entry["products"], len(terms))
            sources.recipes[name] = Products(str(entry["formula"]), terms, entry["products"])
    driven = [predictor.parameter for predictor in sources.predictors]
    names = {name for predictor in sources.predictors for name in predictor.names} | parameters.keys() - set(driven)
    _require(bool(driven) and names == result.params.keys(), "the terms that 'params' has")
    _require(len(sources.recipes) in (0, len(driven)), "a formula for every driven parameter, or for none")
    _require(result.limit is None or len(result.limit.details["links"]) == 1, "one link in its limit")
    return sources


def _check_products(products: Any, width: int) -> None:
    _require(products is None or sum(map(width_of, products)) == width, "as many columns as terms")
    for product in products or ():
        _require(type(product["scale"]) in (int, float), "a number as each product's scale")
        for factor in product["factors"]:
            _require(type(factor["column"]) is str and type(factor["computed"]) is bool, "a column for each factor")
            if "levels" in factor or "width" in factor:
                _require(coding_of(factor).shape[0] == len(factor["levels"]), "distinct levels")


def _require(holds: bool, what: str) -> None:
    if not holds:
        raise DataError(f"'regression' must have {what}.")
