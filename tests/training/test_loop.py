from dataclasses import replace

import pytest
import torch
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from hf_surg.errors import UserError
from hf_surg.training import Run, Schedule, fit

INPUTS = torch.randn(13, 3, generator=torch.Generator().manual_seed(0))
TRUE_WEIGHTS = torch.tensor([1.0, -2.0, 0.5])
SCHEDULE = Schedule(steps=30, batch_size=5, learning_rate=0.1)


def regress(run=None, validation=None, seen=None, **changes):
    torch.manual_seed(0)
    model = torch.nn.Linear(3, 1, bias=False)

    def loss(rows):
        if seen is not None:
            seen.append(rows.tolist())
        return (model(INPUTS[rows])[:, 0] - INPUTS[rows] @ TRUE_WEIGHTS).square().sum()

    state = fit(
        model,
        loss,
        torch.ones(len(INPUTS)),
        replace(SCHEDULE, **changes),
        run or Run(),
        stage="train",
        validation_loss=validation and (lambda: validation(model)),
    )
    return model.weight.detach()[0], state


def test_it_learns_and_shows_each_example_once_an_epoch():
    seen = []
    weights, _ = regress(seen=seen, steps=150, anneal=True)
    torch.testing.assert_close(weights, TRUE_WEIGHTS, atol=0.02, rtol=0)
    first, second = ([row for batch in seen[n : n + 3] for row in batch] for n in (0, 3))
    assert sorted(first) == sorted(second) == list(range(13))
    assert first != second


def test_accumulation_cuts_the_batch_and_changes_no_weight():
    seen = []
    torch.testing.assert_close(regress(seen=seen, gradient_accumulation=4)[0], regress()[0])
    assert max(map(len, seen)) == 2


def test_early_stopping_returns_the_best_weights():
    losses, weights_at_checks = iter([3.0, 1.0, 2.0, 2.0, 0.0]), []

    def validation(model):
        weights_at_checks.append(model.weight.detach()[0].clone())
        return next(losses)

    weights, state = regress(validation=validation, patience=2)
    assert (state.step, state.best_share) == (12, 6 / 30)
    assert torch.equal(weights, weights_at_checks[1])
    assert torch.equal(weights, regress(stop_at=state.best_share)[0])


def test_a_diverging_loss_is_an_error():
    with pytest.raises(UserError, match="learning_rate"):
        regress(learning_rate=1e30)


def test_losses_go_to_tensorboard(tmp_path):
    _, state = regress(Run(tensorboard=tmp_path), validation=lambda model: 1.5)
    events = EventAccumulator(str(tmp_path / "train")).Reload()
    logged = [event.value for event in events.Scalars("loss")]
    assert logged == pytest.approx([point["loss"] for point in state.curve])
    assert {event.value for event in events.Scalars("validation")} == {1.5}
