from django.db import migrations, models


# Apart from the one before, since PostgreSQL alters no table whose rows have changed in the same transaction.
class Migration(migrations.Migration):
    dependencies = [("accounts", "0003_names_and_deactivation")]

    operations = [
        migrations.AddConstraint(
            "user", models.UniqueConstraint(fields=("name_key", "twin"), name="one_user_for_a_name")
        ),
    ]
