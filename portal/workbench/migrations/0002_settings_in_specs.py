from django.db import migrations, models


class Migration(migrations.Migration):

    dependencies = [
        ('workbench', '0001_initial'),
    ]

    operations = [
        migrations.AlterField(
            model_name='messagelist',
            name='owner',
            field=models.CharField(blank=True, max_length=200),
        ),
    ]
