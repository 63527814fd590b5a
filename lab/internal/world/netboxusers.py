# Makes the lab's administrator, and a user for the stack with no more than the permissions that the manual asks for.
import os

from core.models import ObjectType
from users.models import ObjectPermission, Token, User

admin = User.objects.create(username="admin", is_superuser=True)
stack = User.objects.create(username="keelson")
for model, actions in {"prefix": ["view"], "ipaddress": ["view", "add", "change", "delete"]}.items():
    permission = ObjectPermission.objects.create(name=model, actions=actions)
    permission.object_types.add(ObjectType.objects.get(app_label="ipam", model=model))
    permission.users.add(stack)

for user, token in {admin: os.environ["ADMIN_TOKEN"], stack: os.environ["STACK_TOKEN"]}.items():
    if token.startswith("nbt_"):
        key, secret = token.removeprefix("nbt_").split(".", 1)
        Token(user=user, version=2, key=key, token=secret).save()
    else:
        Token(user=user, version=1, token=token).save()
