import json
from typing import Any

import django.db.models.deletion
from django.db import migrations, models
from django.db.models import OuterRef, Subquery, Value
from django.db.models.functions import Coalesce


def keep_rules(apps: Any, editor: Any) -> None:
    """A rule as it is now is the best that is known of its incidents, unless it has come to watch something else."""
    Rule, Incident, Event, Dispatch, Destination, Delivery = (
        apps.get_model('alerts', name) for name in ('Rule', 'Incident', 'Event', 'Dispatch', 'Destination', 'Delivery')
    )
    alias = editor.connection.alias
    incidents, dispatches = Incident.objects.using(alias), Dispatch.objects.using(alias)
    for rule in Rule.objects.using(alias):
        incidents.filter(rule=rule).update(rule_number=rule.pk)
        incidents.filter(rule=rule, source=rule.source).update(rule_settings=json.dumps(rule.settings))
        names = [each['destination'] for each in rule.settings.get('actions', ()) if 'clear' in each.get('when', ['clear'])]
        dispatches.filter(incident__rule=rule, destination__name__in=names, state='set', repeat=0).update(promises_clear=True)
    notes = Event.objects.filter(incident=OuterRef('pk'), kind='clear').values('note')[:1]
    incidents.exclude(ended=None).update(close_reason=Coalesce(Subquery(notes), Value(''), output_field=models.TextField()))
    delivery, destination = Delivery.objects.filter(pk=OuterRef('delivery')), Destination.objects.filter(pk=OuterRef('destination'))
    dispatches.update(
        destination_name=Coalesce(Subquery(delivery.values('destination_name')), Subquery(destination.values('name')), Value('(deleted)')),
        action=Coalesce(Subquery(delivery.values('action')), Subquery(destination.values('action')), Value('')),
    )


class Migration(migrations.Migration):

    dependencies = [
        ('alerts', '0002_settings_in_specs'),
    ]

    operations = [
        migrations.AddField(
            model_name='destination',
            name='is_retired',
            field=models.BooleanField(default=False, editable=False),
        ),
        migrations.AddField(
            model_name='dispatch',
            name='action',
            field=models.CharField(default='', max_length=64),
        ),
        migrations.AddField(
            model_name='dispatch',
            name='destination_name',
            field=models.CharField(default='', max_length=80),
        ),
        migrations.AddField(
            model_name='dispatch',
            name='promises_clear',
            field=models.BooleanField(default=False),
        ),
        migrations.AddField(
            model_name='incident',
            name='close_reason',
            field=models.TextField(blank=True),
        ),
        migrations.AddField(
            model_name='incident',
            name='rule_number',
            field=models.BigIntegerField(null=True),
        ),
        migrations.AddField(
            model_name='incident',
            name='rule_settings',
            field=models.TextField(default='{}'),
        ),
        migrations.AddField(
            model_name='rulestate',
            name='turn',
            field=models.BigIntegerField(default=0),
        ),
        migrations.AlterField(
            model_name='destination',
            name='rule',
            field=models.ForeignKey(blank=True, editable=False, null=True, on_delete=django.db.models.deletion.SET_NULL, related_name='+', to='alerts.rule'),
        ),
        migrations.RunPython(keep_rules, migrations.RunPython.noop),
    ]
