from django.core.validators import RegexValidator

from portal.configuration.items import NAME_PATTERN, NAME_PROBLEM

validate_name = RegexValidator(NAME_PATTERN, NAME_PROBLEM)
