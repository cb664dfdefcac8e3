from django.urls import path

from portal.governance.views import sign_on

urlpatterns = [
    path("sign-on/<str:name>/", sign_on, name="sign_on"),
    path("sign-on/<str:name>/callback", sign_on, {"is_callback": True}, name="sign_on_callback"),
]
