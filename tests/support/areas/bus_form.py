from django.forms import modelform_factory

from portal.buses.admin.forms import OWN_FIELDS, BusForm
from portal.buses.models import Bus
from portal.buses.services import BUSES
from tests.support.configuration import ADMIN


def bus_form(data=None, instance=None):
    """The admin's form, as an admin gets it."""
    form = modelform_factory(Bus, BusForm.of(BUSES, OWN_FIELDS), fields=())
    form.principal = ADMIN
    return form(data, instance=instance)


def saved_by(form):
    assert form.is_valid(), form.errors
    return BUSES.save(ADMIN, form.spec).step.row
