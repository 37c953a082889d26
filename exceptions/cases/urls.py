from django.urls import path

from exceptions.cases import views
from exceptions.cases.lists import CaseList

urlpatterns = [
    path("cases", CaseList.as_view(lead="Everything that needs a person, of every kind."), name="cases"),
    path("cases/take", views.take, name="take_cases"),
    path("cases/assign", views.assign, name="assign_cases"),
    path("cases/comment", views.comment, name="comment_on_cases"),
    path("cases/resolve", views.resolve, name="resolve_cases"),
    path("cases/dismiss", views.dismiss, name="dismiss_cases"),
    path("cases/reopen", views.reopen, name="reopen_cases"),
]
