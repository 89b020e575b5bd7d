"""The inference that needs to know of a regression's rows and terms."""
