from django.conf import settings
from django.urls import include, path

from ui import views

urlpatterns: list = [
    path("login", views.SignIn.as_view(), name="login"),
    path("logout", views.SignOut.as_view(), name="logout"),
    path("password", views.ChangePassword.as_view(), name="password_change"),
]
if settings.OIDC_RP_CLIENT_ID:
    urlpatterns.append(path("oidc/", include("ui.oidc")))
