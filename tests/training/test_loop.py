from itertools import count

import pytest
import torch

from microdet.errors import TrainingError
from microdet.training import loop
from microdet.training.loop import CHECKPOINT_FILE, Budget, fit
from microdet.training.techniques import Techniques


def run(folder, name="run", stop_at=None, watch=None):
    torch.manual_seed(0)
    model = torch.nn.Linear(3, 1)

    def batches(start):
        for step in count(start):
            if step == stop_at:
                raise KeyboardInterrupt
            yield [torch.rand(4, 3, generator=torch.Generator().manual_seed(step))]

    folder.mkdir(exist_ok=True)
    optimisers = [torch.optim.AdamW(model.parameters(), 0.1)]
    used = fit(
        model,
        lambda x: {"loss": model(x).square().mean()},
        optimisers,
        batches,
        Budget(steps=10),
        folder,
        name,
        watch,
    )
    return model.weight, used["steps"]


def test_warm_up_then_cosine():
    assert [Techniques().rate_factor(spent) for spent in (0, 0.015, 0.03, 0.515, 1)] == pytest.approx(
        [0.02, 0.51, 1, 0.5, 0]
    )


def test_whichever_budget_is_further_spent_counts():
    assert (Budget(2, 100).spent(60, 10), Budget(2, 100).spent(6, 70)) == (0.5, 0.7)


def test_a_resumed_run_ends_as_an_unbroken_one(tmp_path, monkeypatch):
    monkeypatch.setattr(loop, "_SAVE_EVERY_S", -1)
    with pytest.raises(KeyboardInterrupt):
        run(tmp_path / "broken", stop_at=6)
    (resumed, steps), (unbroken, _) = run(tmp_path / "broken", stop_at=3), run(tmp_path / "unbroken")
    assert steps == 10
    assert torch.equal(resumed, unbroken)


def test_a_cancelled_run_resumes_from_its_last_step(tmp_path):
    with pytest.raises(TrainingError, match="cancelled at step 4"):
        run(tmp_path, watch=lambda step, *_: step == 4)
    heard = []
    run(tmp_path, watch=lambda step, spent, losses: heard.append((spent, *losses)))
    assert heard == [(step / 10, "loss") for step in range(5, 11)]


def test_a_foreign_or_damaged_checkpoint_is_refused(tmp_path):
    run(tmp_path)
    with pytest.raises(TrainingError, match="other data or settings"):
        run(tmp_path, "another run")
    (tmp_path / CHECKPOINT_FILE).write_bytes((tmp_path / CHECKPOINT_FILE).read_bytes()[:500])
    with pytest.raises(TrainingError, match="damaged"):
        run(tmp_path)
