"""Which model is in service: a stack of promoted jobs, on the base model that the service was started with."""

import sqlite3

from pydantic import BaseModel, Field

from microdet.inference.manifest import SHIPPED, DetectorManifest, model_folder, read_model
from microdet.inference.network import Network
from microdet.workspace.database import Database
from microdet.workspace.errors import ConflictError
from microdet.workspace.jobs import Jobs


class Serving(BaseModel):
    model: str = Field(description="A shipped model's name, or a folder")
    job: int | None = Field(description="Null for the base model")
    previous: str | None = Field(description="What a rollback returns to")


class Promotions:
    def __init__(self, database: Database, jobs: Jobs) -> None:
        self._database, self._jobs = database, jobs

    def set_base(self, model: str) -> None:
        """Each base has a stack of its own, so that another `--model` is obeyed."""
        model = model if model in SHIPPED else str(model_folder(model).resolve())
        with self._database.writing() as db:
            if _stored_base(db) != model:  # A restart on a full disk must not need to write.
                db.execute("REPLACE INTO facts VALUES ('base', ?)", [model])

    def serving(self) -> Serving:
        with self._database.reading() as db:
            return self._serving(db)

    def highest_job(self) -> int:
        """Of those promoted on any base; 0 if there is none."""
        with self._database.reading() as db:
            return db.execute("SELECT coalesce(max(job), 0) FROM promotions").fetchone()[0]

    def promote(self, number: int) -> Serving:
        comparison, folder = self._jobs.comparison(number), self._jobs.folder(number)
        if not comparison.no_worse:
            raise ConflictError(f"{folder.name} is worse: {'; '.join(comparison.objections[:3])}")
        if Network(folder, "cpu").manifest.sha256 != comparison.candidate.sha256:
            raise ConflictError(f"{folder} is no longer the model that was compared; retrain")
        with self._database.writing() as db:
            serving = self._serving(db)
            if serving.job == number:
                return serving
            manifest = read_model(model_folder(serving.model), DetectorManifest)[0]
            if manifest.sha256 != comparison.serving.sha256:
                raise ConflictError(
                    f"{folder.name} was compared with {comparison.serving.name}, "
                    f"but {manifest.name} is in service now; retrain, or roll back first"
                )
            db.execute("INSERT INTO promotions (base, job) VALUES (?, ?)", [_base(db), number])
            return self._serving(db)

    def roll_back(self) -> Serving:
        with self._database.writing() as db:
            if (previous := self._serving(db).previous) is None:
                raise ConflictError("there is nothing to roll back: the base model is in service")
            Network(previous, "cpu")  # Refuses one that no longer loads.
            db.execute(
                "DELETE FROM promotions WHERE id = (SELECT max(id) FROM promotions WHERE base = ?)",
                [_base(db)],
            )
            return self._serving(db)

    def _serving(self, db: sqlite3.Connection) -> Serving:
        base = _base(db)
        query = "SELECT job FROM promotions WHERE base = ? ORDER BY id DESC LIMIT 2"
        numbers = [number for (number,) in db.execute(query, [base])]
        model, previous, *_ = *(str(self._jobs.folder(number)) for number in numbers), base, None
        return Serving(model=model, job=numbers[0] if numbers else None, previous=previous)


def _stored_base(db: sqlite3.Connection) -> str | None:
    return db.execute("SELECT max(value) FROM facts WHERE name = 'base'").fetchone()[0]


def _base(db: sqlite3.Connection) -> str:
    return _stored_base(db) or Network(None).manifest.name
