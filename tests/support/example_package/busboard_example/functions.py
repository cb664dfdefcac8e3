from cep.metrics import Datatype, MetricFunction, Parameter


class ShareAbove(MetricFunction):
    name = "Example.SHARE_ABOVE"
    description = "The share of values above a limit"
    parameters = (Parameter("VALUE"), Parameter("LIMIT", fixed=True))
    context = {"above": 0, "all": 0}

    def __init__(self, fixed):
        self.limit = float(fixed["LIMIT"])

    def add(self, context, value):
        if value is not None:
            context["all"] += 1
            context["above"] += value > self.limit

    def merge(self, context, other):
        context["all"] += other["all"]
        context["above"] += other["above"]

    def value(self, context, depends):
        return context["above"] / context["all"] if context["all"] else None


class ByWord(MetricFunction):
    name = "Example.BY_WORD"
    description = "How often each word occurs, in any letter case"
    datatype = Datatype.LONG
    multivalued = True
    parameters = (Parameter("WORD", (Datatype.STRING,)),)
    context = {"counts": {}}

    def add(self, context, word):
        self.merge(context, {"counts": {word.lower(): 1}})

    def merge(self, context, other):
        for word, count in other["counts"].items():
            context["counts"][word] = context["counts"].get(word, 0) + count

    def value(self, context, depends):
        return context["counts"]
