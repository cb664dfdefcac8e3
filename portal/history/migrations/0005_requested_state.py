from django.db import migrations


class Migration(migrations.Migration):
    dependencies = [("recordings", "0004_control_subjects")]

    operations = [migrations.RenameField("replay", "wish", "requested_state")]
