"""Short ways to export, import and read a memory's history."""

import io
import json

from adk_memory_ext.testing.actors import texts


async def history(user, memory_id):
    versions = (await user.explain(memory_id=memory_id)).versions
    return [(texts([version.memory])[0], version.status) for version in versions]


async def exported(service, **whose):
    file = io.StringIO()
    await service.export_memories(file, **whose)
    return file.getvalue()


async def move(source, target):
    return await target.service.import_memories(io.StringIO(await exported(source.service)))


def by_hand(*lines):
    return io.StringIO("\n".join(json.dumps({"app_name": "app", "user_id": "ann", **line}) for line in lines))
