from django.core.validators import RegexValidator

from portal.core.names import NAME_PATTERN, NAME_PROBLEM

validate_name = RegexValidator(NAME_PATTERN, NAME_PROBLEM)
