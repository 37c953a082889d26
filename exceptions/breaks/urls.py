from django.urls import path

from exceptions.breaks import views

urlpatterns = [
    path("breaks", views.Breaks.as_view(), name="breaks"),
    path("breaks/dismiss", views.dismiss_cases, name="dismiss_breaks"),
    path("breaks/pair", views.pair, name="pair_movements"),
    path("movements/<slug:pk>/send", views.send, name="send_movement"),
    path("movements/<slug:pk>/dismiss", views.dismiss, name="dismiss_movement"),
    path("movements/<slug:pk>/unpair", views.unpair, name="unpair_movement"),
]
