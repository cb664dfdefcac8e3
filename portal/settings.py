"""Django's settings, taken from the environment. docs/configuration.md lists the variables."""

import hashlib
import os
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import dj_database_url
import django_stubs_ext

from bus.limits import MAX_MESSAGE_BYTES
from bus.redis_client import CONNECTION_OPTIONS
from portal import installation
from portal.admin_theme import UNFOLD as UNFOLD

# Lets annotations such as ModelAdmin[Bus] be evaluated.
django_stubs_ext.monkeypatch()

PACKAGE_FOLDER = Path(__file__).parent
SECRET_KEY = installation.secret_key()
REDIS_URL = installation.redis_url()

PUBLIC_URL = os.environ.get("BUSBOARD_PUBLIC_URL", "").rstrip("/")
_public = urlsplit(PUBLIC_URL)
ROOT_PATH = f"{_public.path}/"
FORCE_SCRIPT_NAME = _public.path or None
CSRF_TRUSTED_ORIGINS = [f"{_public.scheme}://{_public.netloc}"] if PUBLIC_URL else []
# No link is ever built from the Host header, and nothing is served without a login.
ALLOWED_HOSTS = ["*"]

INSTALLED_APPS = [
    "unfold",
    "django.contrib.admin",
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.sessions",
    "django.contrib.messages",
    "django.contrib.staticfiles",
    "ninja",
    "portal.accounts",
    "portal.runtime",
    "portal.traffic",
    "portal.streams",
    "portal.tables",
    "portal.metrics",
    "portal.workbench",
    "portal.recordings",
    "portal.programs",
    "portal.certified",
    "portal.alerts",
    "portal.dashboards",
]

MIDDLEWARE = [
    "django.middleware.security.SecurityMiddleware",
    "servestatic.middleware.ServeStaticMiddleware",
    "portal.security.content_security_policy",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.common.CommonMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "django.contrib.messages.middleware.MessageMiddleware",
]

ROOT_URLCONF = "portal.urls"
TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        "DIRS": [PACKAGE_FOLDER / "templates"],
        "APP_DIRS": True,
        "OPTIONS": {
            "context_processors": [
                "django.template.context_processors.request",
                "django.contrib.auth.context_processors.auth",
                "django.contrib.messages.context_processors.messages",
            ]
        },
    }
]

_database: dict[str, Any] = (
    dict(dj_database_url.parse(os.environ["DATABASE_URL"]))
    if os.environ.get("DATABASE_URL")
    else {"ENGINE": "django.db.backends.sqlite3", "NAME": installation.database_file()}
)
if _database["ENGINE"].endswith("sqlite3"):
    # A transaction that reads and then writes fails at once as locked, unless it begins as a writer.
    _database["OPTIONS"] = {
        "transaction_mode": "IMMEDIATE",
        "timeout": 20,
        "init_command": "PRAGMA journal_mode=WAL",
    }
DATABASES = {"default": _database}
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"

CHANNEL_LAYERS = {
    "default": {
        "BACKEND": "channels_redis.core.RedisChannelLayer",
        # redis-py's own socket timeout is as short as the layer's wait, and would end an idle receive.
        "CONFIG": {"hosts": [{"address": REDIS_URL, **CONNECTION_OPTIONS}], "prefix": "busboard:channels"},
    }
}

AUTH_USER_MODEL = "accounts.User"
AUTH_PASSWORD_VALIDATORS = [
    {"NAME": "django.contrib.auth.password_validation.MinimumLengthValidator"},
    {"NAME": "django.contrib.auth.password_validation.CommonPasswordValidator"},
]
LOGIN_URL = LOGOUT_REDIRECT_URL = "login"
LOGIN_REDIRECT_URL = "home"
# Browsers share cookies between ports, so two installations on one host need different names.
_cookie_suffix = hashlib.sha256(f"cookies:{SECRET_KEY}".encode()).hexdigest()[:6]
SESSION_COOKIE_NAME = f"busboard_session_{_cookie_suffix}"
CSRF_COOKIE_NAME = f"busboard_csrf_{_cookie_suffix}"
SESSION_COOKIE_PATH = CSRF_COOKIE_PATH = ROOT_PATH
SESSION_COOKIE_SECURE = CSRF_COOKIE_SECURE = _public.scheme == "https"
# Browsers warn about this header on plain HTTP anywhere but on loopback.
SECURE_CROSS_ORIGIN_OPENER_POLICY = "same-origin" if SESSION_COOKIE_SECURE else None
# Room for the largest message in base64.
DATA_UPLOAD_MAX_MEMORY_SIZE = 2 * MAX_MESSAGE_BYTES

# Recordings and uploads. Every process must see the same folder.
MEDIA_ROOT = os.environ.get("BUSBOARD_FILES") or installation.home() / "files"

STATIC_URL = f"{ROOT_PATH}static/"
STATICFILES_DIRS = [PACKAGE_FOLDER / "static"]
# Files are served from where they are installed, so there is nothing to collect.
SERVESTATIC_USE_FINDERS = True
SERVESTATIC_USE_MANIFEST = False
SERVESTATIC_IMMUTABLE_FILE_TEST = r"/app/assets/"

USE_I18N = False
TIME_ZONE = "UTC"

LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {"plain": {"format": "%(asctime)s %(levelname)s [%(process)d] %(name)s: %(message)s"}},
    "handlers": {"stderr": {"class": "logging.StreamHandler", "formatter": "plain"}},
    "root": {"handlers": ["stderr"], "level": os.environ.get("BUSBOARD_LOG_LEVEL", "WARNING").upper()},
    "loggers": {
        "django": {"handlers": [], "level": "ERROR"},
        "django.request": {"filters": ["crashes"]},
        # It reports a lost broker with a traceback for each attempt; the runtime says it once.
        "celery.worker.consumer": {"level": "CRITICAL"},
    },
    "filters": {
        "crashes": {"()": "django.utils.log.CallbackFilter", "callback": lambda record: record.exc_info}
    },
}
