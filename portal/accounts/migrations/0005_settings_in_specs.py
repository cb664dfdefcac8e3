from django.db import migrations, models


class Migration(migrations.Migration):

    dependencies = [
        ('accounts', '0004_one_user_for_a_name'),
    ]

    operations = [
        migrations.AlterField(
            model_name='restrictedrole',
            name='level',
            field=models.CharField(default='viewer', max_length=16),
        ),
        migrations.AlterField(
            model_name='signon',
            name='basic_auth',
            field=models.BooleanField(default=False),
        ),
        migrations.AlterField(
            model_name='signon',
            name='client_id',
            field=models.CharField(max_length=300),
        ),
        migrations.AlterField(
            model_name='signon',
            name='groups_claim',
            field=models.CharField(default='groups', max_length=200),
        ),
        migrations.AlterField(
            model_name='signon',
            name='issuer',
            field=models.CharField(max_length=300),
        ),
        migrations.AlterField(
            model_name='signon',
            name='label',
            field=models.CharField(blank=True, max_length=100),
        ),
    ]
