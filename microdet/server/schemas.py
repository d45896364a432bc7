"""The schemas in service/. `python -m microdet.server.schemas service` writes them again."""

import json
import sys
from pathlib import Path

from microdet.result import Result
from microdet.server.app import create_api


def schemas() -> dict[str, dict]:
    return {
        "openapi.json": create_api(simulated=True).openapi(),
        "stream.schema.json": Result.model_json_schema(mode="serialization"),
    }


if __name__ == "__main__":
    for name, schema in schemas().items():
        Path(sys.argv[1], name).write_text(json.dumps(schema, indent=1) + "\n", "utf-8")
