import zlib
from typing import Any

import msgspec
from django.db import migrations, models


def note_retained_facts(apps: Any, editor: Any) -> None:
    """The times of the facts that were not retained are not known, so they are taken to reach up to those that were."""
    Schema, CubeState, FactBatch = (apps.get_model('metrics', name) for name in ('Schema', 'CubeState', 'FactBatch'))
    alias = editor.connection.alias
    batches = FactBatch.objects.using(alias)
    for pk in list(batches.values_list('pk', flat=True)):
        data = zlib.decompress(bytes(batches.values_list('data', flat=True).get(pk=pk))[1:])
        rows = msgspec.msgpack.decode(data, type=tuple[msgspec.Raw, msgspec.Raw, list[msgspec.Raw]])[2]
        batches.filter(pk=pk).update(size=len(rows))
    for schema in Schema.objects.using(alias).select_related('stream'):
        state = CubeState.objects.using(alias).filter(schema=schema.pk).first()
        if not (state and state.checkpoint.get('facts')):
            continue
        retained = batches.filter(schema=schema.pk).aggregate(
            size=models.Sum('size'), earliest_us=models.Min('earliest_us'), latest_us=models.Max('latest_us')
        )
        lateness_us = 1000 * max(schema.lateness_ms, schema.stream.lateness_ms if schema.stream else 0)
        latest_us = retained['latest_us'] or state.checkpoint['time']['watermark_us'] + lateness_us
        state.checkpoint['latest_us'] = latest_us
        if retained['size'] != state.checkpoint['facts']:
            state.checkpoint['unretained_us'] = retained['earliest_us'] or latest_us
        state.save(update_fields=['checkpoint'])


class Migration(migrations.Migration):

    dependencies = [
        ('metrics', '0005_renamed_columns'),
    ]

    operations = [
        migrations.AddField(
            model_name='cubeshare',
            name='definition',
            field=models.JSONField(default=dict),
        ),
        migrations.AddField(
            model_name='cubestate',
            name='purged_us',
            field=models.BigIntegerField(default=-2208988800000001),
        ),
        migrations.AddField(
            model_name='factbatch',
            name='size',
            field=models.IntegerField(default=0),
        ),
        migrations.AddField(
            model_name='storedlevel',
            name='gaps',
            field=models.JSONField(default=dict),
        ),
        migrations.AddField(
            model_name='storedlevel',
            name='missed',
            field=models.JSONField(default=list),
        ),
        migrations.RunPython(note_retained_facts, migrations.RunPython.noop),
    ]
