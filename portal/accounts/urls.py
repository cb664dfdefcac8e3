from django.urls import path

from portal.accounts import views

urlpatterns = [
    path("login/", views.Login.as_view(), name="login"),
    path("login/<str:secret>", views.login_by_link, name="login_by_link"),
    path("logout/", views.Logout.as_view(), name="logout"),
    path("account/password/", views.password, name="password"),
]
