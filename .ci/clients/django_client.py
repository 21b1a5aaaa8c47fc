"""Django's migrations, ORM and introspection, on the empty database at the URL given."""

import datetime as dt
import io
import sys
from decimal import Decimal
from urllib.parse import urlsplit

import django
from django.conf import settings
from django.core.management import call_command
from django.db import IntegrityError, connection, models, transaction
from django.db.models import Avg, Count, F
from django.db.models.functions import TruncMonth

url = urlsplit(sys.argv[1])
address = {"HOST": url.hostname, "PORT": url.port, "USER": url.username, "PASSWORD": url.password}
settings.configure(
    DATABASES={
        "default": {"ENGINE": "django.db.backends.postgresql", "NAME": url.path[1:], **address}
    },
    INSTALLED_APPS=[
        f"django.contrib.{a}" for a in ("contenttypes", "auth", "sessions", "postgres")
    ],
    DEFAULT_AUTO_FIELD="django.db.models.BigAutoField",
)
django.setup()

from django.contrib.auth.models import Permission, User  # noqa: E402
from pgvector.django import CosineDistance, HnswIndex, VectorField  # noqa: E402


class Note(models.Model):
    author = models.ForeignKey(User, models.CASCADE)
    title = models.CharField(max_length=20, unique=True)
    price = models.DecimalField(max_digits=6, decimal_places=2)
    meta = models.JSONField(default=dict)
    seen = models.DateTimeField(default=dt.datetime(2024, 5, 6, tzinfo=dt.UTC))
    embedding = VectorField(dimensions=2)

    class Meta:
        app_label = "auth"
        indexes = (HnswIndex(name="near", fields=["embedding"], opclasses=["vector_cosine_ops"]),)


call_command("migrate", verbosity=0)
with connection.schema_editor() as editor:
    editor.execute("CREATE EXTENSION vector")
    editor.create_model(Note)

ann = User.objects.create_user("ann")
ann.user_permissions.add(Permission.objects.get(codename="add_user"))
assert User.objects.get(username__iexact="ANN").has_perm("auth.add_user")

Note.objects.bulk_create(
    Note(author=ann, title=f"n{n}", price=n, meta={"odd": n % 2}, embedding=[1, n])
    for n in range(300)
)
nearest = Note.objects.filter(meta__odd=1).order_by(CosineDistance("embedding", [1, 2]))
assert [note.title for note in nearest.select_related("author")[:2]] == ["n3", "n5"]
assert Note.objects.filter(title__startswith="n1").update(price=F("price") + 1) == 111
by_month = Note.objects.values(month=TruncMonth("seen")).annotate(n=Count("*"), mean=Avg("price"))
assert [(row["month"].month, row["n"], row["mean"]) for row in by_month] == [
    (5, 300, Decimal("149.87"))
]
assert sum(1 for _ in Note.objects.iterator(chunk_size=70)) == 300

with transaction.atomic():
    Note.objects.select_for_update().get(title="n0").delete()
    try:
        with transaction.atomic():
            Note.objects.create(author=ann, title="n1", price=0, embedding=[1, 1])
    except IntegrityError:
        pass
assert Note.objects.count() == 299

call_command("inspectdb", "auth_note", stdout=(model := io.StringIO()))
assert "title = models.CharField(unique=True, max_length=20)" in model.getvalue(), model.getvalue()
assert "author = models.ForeignKey(" in model.getvalue()
assert ann.delete()[1]["auth.Note"] == 299
call_command("flush", interactive=False)
print("django: ok")
