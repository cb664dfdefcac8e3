from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("recordings", "0002_replays")]

    operations = [
        migrations.AddField(
            model_name="recording",
            name="has_lost_bus",
            field=models.BooleanField(db_default=False, default=False, editable=False),
        ),
    ]
