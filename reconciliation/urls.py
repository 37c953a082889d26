from django.urls import path

from reconciliation.views import movement, movements

urlpatterns = [
    path("movements", movements.Movements.as_view(), name="movements"),
    path("movements/<slug:pk>", movement.movement, name="movement"),
    path("movements/<slug:pk>/accept-difference", movement.accept_difference, name="accept_movement_difference"),
]
