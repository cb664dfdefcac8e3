from django.core.validators import RegexValidator

# Names become parts of routes and of Redis keys.
validate_name = RegexValidator(
    r"\A[A-Za-z0-9][A-Za-z0-9_.-]{0,63}\Z",
    "%(value)r is not a valid name; use up to 64 letters, digits, dots, hyphens and underscores",
)
