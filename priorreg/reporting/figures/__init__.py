"""The figures of the reports, each drawn on one Matplotlib axes. `priorreg.plots` is their public face."""
