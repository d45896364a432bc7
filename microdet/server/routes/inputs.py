"""What the routes take in."""

from typing import Annotated

from fastapi import Depends
from pydantic import BaseModel, ConfigDict, Field
from starlette.requests import HTTPConnection

from microdet.server.cell import Cell


async def _cell(connection: HTTPConnection) -> Cell:
    return connection.app.state.cell


TheCell = Annotated[Cell, Depends(_cell)]
Coordinate = Annotated[float, Field(gt=-1e9, lt=1e9)]
Position = tuple[Coordinate, Coordinate]


class Body(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)
