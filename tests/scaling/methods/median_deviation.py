"""A method that normcli lacks, written as a contributor would add it."""

from normcli.scaling.methods.method import Method, Quantiles, centred


class MedianDeviation(Method):
    """(x - the 40th percentile) / the median distance from it."""

    def fit(self, moments, settings):
        [center] = yield Quantiles([0.4])
        [spread] = yield Quantiles([0.5], of=lambda x, series: abs(x - center[series]))
        return [centred(center, spread)]
