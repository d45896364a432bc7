"""A workspace as a whole."""

from pathlib import Path

from microdet.workspace.captures import Captures
from microdet.workspace.database import Database
from microdet.workspace.jobs import Job, Jobs, Recipe
from microdet.workspace.promotions import Promotions


class Workspace:
    """The service, a job and the command line may all have it open at once."""

    def __init__(self, root: Path, create: bool = False, quota_bytes: float = float("inf")) -> None:
        database = Database(root, create)
        self.root = database.root
        self.captures, self.jobs = Captures(database, quota_bytes), Jobs(database.root)
        self.promotions = Promotions(database, self.jobs)

    def new_job(self, recipe: Recipe) -> Job:
        """From the serving model, on all that is reviewed now. Call it inside `jobs.alone()`."""
        start, reviewed = self.promotions.serving().model, self.captures.labelled(reviewed=True)
        # With the number of a promoted job whose folder was deleted, it would be in service unjudged.
        return self.jobs.create(recipe, start, reviewed, after=self.promotions.highest_job())
