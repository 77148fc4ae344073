"""The networks of the two presets: the paper's LSTM, and the default ensemble.

Shapes: B cases, T positions, N positions that are not padding, V labels, I items, M members.
An item is a label or a part of one, such as one hand's action.
"""

import math
from functools import cache
from itertools import product
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from .configuration_activity import ActivityLSTMConfig

# What a network remembers of the activities so far. Entries are replaced, never changed in place,
# so a shallow copy branches a history.
Past = dict[str, Any]


class PaperNetwork(nn.Module):
    """Words of the last `window` activities → embedding → two LSTM layers → dense."""

    def __init__(self, config: ActivityLSTMConfig) -> None:
        super().__init__()
        self.config = config
        self.word_embeddings = nn.Parameter(
            0.3 * torch.randn(config.num_words + 1, config.word_size)
        )
        self.lstm1 = nn.LSTM(config.word_size, config.hidden_size, batch_first=True)
        self.lstm2 = nn.LSTM(config.hidden_size, config.hidden_size, batch_first=True)
        self.dense = nn.Linear(config.hidden_size, config.num_labels)
        self.dropout = nn.Dropout(config.dropout)

    def window_logits(self, word_ids: Tensor, starts: Tensor, ends: Tensor) -> Tensor:
        """Logits (N, V) after each window `word_ids[start : end + 1]` of (activities, 15) words.

        Windows with the same start are prefixes of the longest, so one pass reads them all.
        """
        embeddings: Tensor = self.word_embeddings
        embeddings = embeddings.detach() if self.config.freeze_embeddings else embeddings
        firsts, passes = starts.unique(return_inverse=True)
        spans = ends - starts + 1
        lengths = torch.zeros_like(firsts).scatter_reduce(0, passes, spans, "amax")
        states, places = [], []
        for group in lengths.argsort(stable=True).split(16 if word_ids.is_cpu else 256):
            steps = torch.arange(int(lengths[group].max()), device=word_ids.device)
            words = word_ids[(firsts[group, None] + steps).clamp(max=len(word_ids) - 1)].flatten(1)
            hidden, _ = self.lstm1(functional.embedding(words, embeddings))
            hidden, _ = self.lstm2(self.dropout(hidden))  # (passes, activities × 15, hidden)
            row, place = (group[:, None] == passes).nonzero(as_tuple=True)
            states.append(hidden[row, spans[place] * word_ids.shape[1] - 1])
            places.append(place)
        return self.dense(self.dropout(torch.cat(states)[torch.cat(places).argsort()]))

    def forward(
        self, mask: Tensor, past: Past, word_ids: Tensor, **unused: Tensor | None
    ) -> tuple[Tensor, None]:
        word_ids = torch.cat([past.get("words", word_ids[:, :0]), word_ids], dim=1)
        total = word_ids.shape[1]
        past["words"] = word_ids[:, -self.config.window :]
        case, position = mask.nonzero(as_tuple=True)
        position = position + total - mask.shape[1]
        first = (position - self.config.window + 1).clamp(min=0)
        logits = self.window_logits(
            word_ids.flatten(0, 1), case * total + first, case * total + position
        )
        return logits[None], None


# An item's past in a case is one byte: how long ago it last came, how often it has come, and how
# many of the two activities before it then are the last two now. Code 0 is "not yet".
AGES = (0, 1, 2, 3, 4, 6, 9, 15, 25, 50)
TALLIES = (1, 2, 3, 5)
CODES = 1 + len(AGES) * len(TALLIES) * 3
GATES = 8


@cache
def _code_tables(device: torch.device) -> tuple[Tensor, Tensor, Tensor]:
    """The code's share of each age and each tally, and what every code shows to the gates."""
    meanings = [[0.0] * GATES] + [
        [1, age == 0, age == 1, 0.7**age, 0.95**age, math.log(tally), echo >= 1, echo == 2]
        for age, tally, echo in product(AGES, TALLIES, range(3))
    ]
    with torch.inference_mode(False):
        age, tally = (
            torch.bucketize(torch.arange(edges[-1] + 1), torch.tensor(edges), right=True) - 1
            for edges in (AGES, TALLIES)
        )
        features = torch.tensor(meanings).T
        # Labels and parts have their own codes and gates.
        tables = 1 + age * len(TALLIES) * 3, tally * 3, torch.block_diag(features, features)
        return tables[0].to(device), tables[1].to(device), tables[2].to(device)


class EnsembleNetwork(nn.Module):
    """Small LSTMs over whole cases, with gates on what was done recently and what is done already.

    The members' weights are stacked, so that they learn and predict as one batch.
    """

    label_items: Tensor
    label_words: Tensor
    item_trust: Tensor
    word_scale: Tensor

    def __init__(self, config: ActivityLSTMConfig) -> None:
        super().__init__()
        self.config = config
        # Reading a config's attribute is slow enough to show in a live step.
        self.num_labels, self.num_parts = config.num_labels, config.num_parts
        members = config.members_per_family * config.num_families
        items = 1 + config.num_labels + config.num_parts
        size, hidden = config.activity_size, config.hidden_size

        def weights(*shape: int, scale: float = 0.0) -> nn.Parameter:
            return nn.Parameter(scale * torch.randn(members, *shape))

        self.word_embeddings = weights(config.num_words + 1, config.word_size, scale=1)
        self.word_projection = weights(config.word_size, size, scale=config.word_size**-0.5)
        self.item_embeddings = weights(items, size, scale=1)
        self.lstms = nn.ModuleList(nn.LSTM(size, hidden, batch_first=True) for _ in range(members))
        self.skip = weights(size, hidden, scale=0.3 * size**-0.5)
        self.item_done = weights(items, hidden)
        self.item_outputs = weights(items, hidden)
        self.word_outputs = weights(size, hidden)
        self.item_gates = weights(items, 2 * GATES + 1)
        self.context_gates = weights(hidden, 2 * GATES)
        self.shared_gates = weights(1, 2 * GATES + 1)
        self.time_inputs = weights(3, size, scale=0.3)
        self.time_outputs = weights(hidden, 2)

        for name, width in [
            ("label_items", 1 + config.parts_per_activity),
            ("label_words", config.words_per_activity),
        ]:
            self.register_buffer(name, torch.zeros(config.num_labels, width, dtype=torch.long))
        # Near 0 for a rare item and near 1 for a common one: rare items lean on their parts.
        self.register_buffer("item_trust", torch.ones(items, 1))
        # Brings pretrained vectors, which are stored as they came, to unit size.
        self.register_buffer("word_scale", torch.ones(()))

    def items(self, input_ids: Tensor, part_ids: Tensor) -> Tensor:
        if not self.num_parts:
            return input_ids[..., None]
        parts = part_ids + self.num_labels * (part_ids > 0)
        return torch.cat([input_ids[..., None], parts], dim=-1)

    def history_codes(self, items: Tensor, past: Past) -> Tensor:
        """The code of every item (B, T, I) after each activity's items (B, T, 1 + parts)."""
        cases, length, _ = items.shape
        labels = self.num_labels + 1
        ages, tallies, _ = _code_tables(items.device)
        recent = torch.cat([past.get("recent", items.new_zeros(cases, 2)), items[..., 0]], dim=1)
        pairs = (recent[:, 1:] * labels + recent[:, :-1])[..., None]
        elapsed = past.get("length", 0)
        now = torch.arange(elapsed + 1, elapsed + length + 1, device=items.device)[:, None]
        seen = items.new_zeros(cases, length, len(self.item_trust)).scatter_(2, items, 1)
        # One running maximum finds both when an item last came and the two labels before it.
        stamps = (seen * (now * labels**2 + pairs[:, :-1])).cummax(1).values
        stamps = stamps.clamp(min=past.get("stamps", 0))
        counts = seen.cumsum(1) + past.get("counts", 0)
        past.update(recent=recent[:, -2:], length=elapsed + length)
        past.update(stamps=stamps[:, -1:], counts=counts[:, -1:])

        then, pair = stamps // labels**2, pairs[:, 1:]
        before = stamps - then * labels**2
        codes = ages[(now - then).clamp(max=AGES[-1])] + tallies[counts.clamp(max=TALLIES[-1])]
        codes += (before // labels == pair // labels).long() + (before == pair)
        codes *= counts > 0
        codes[..., labels:] += CODES
        codes[..., 0] = 0
        return codes.to(torch.uint8)

    def tables(self) -> dict[str, Tensor]:
        """Everything that depends on the weights alone."""
        embeddings: Tensor = self.word_embeddings
        embeddings = embeddings.detach() if self.config.freeze_embeddings else embeddings
        words = _by_row(self.word_scale * embeddings @ self.word_projection)
        outputs = _bag(_by_row(self.item_outputs * self.item_trust), self.label_items)
        gates = self.item_gates * self.item_trust + 3 * self.shared_gates
        return {
            "first_rows": 2 * CODES * torch.arange(len(self.item_trust), device=gates.device),
            "words": words,
            "items": _by_row(self.item_embeddings * self.item_trust),
            "done": 0.6 * self.item_done * self.item_trust,
            "outputs": outputs + 0.1 * _bag(words, self.label_words) @ self.word_outputs,
            "scores": (gates[..., 1:] @ _code_tables(gates.device)[2] + gates[..., :1]).flatten(1),
        }

    def score(
        self,
        items: Tensor,
        word_ids: Tensor,
        clock: Tensor | None,
        codes: Tensor,
        mask: Tensor,
        past: Past,
    ) -> tuple[Tensor, Tensor]:
        """Each member's logits (M, N, V) and log time corrections (M, N, 2), for codes (N, I)."""
        tables = past["tables"] = past.get("tables") or self.tables()
        members, (cases, length) = len(self.lstms), mask.shape
        inputs = _bag(tables["items"], items.flatten(0, 1))
        inputs = inputs + _bag(tables["words"], word_ids.flatten(0, 1))  # (M, B × T, size)
        if clock is not None:
            inputs = inputs + clock.flatten(0, 1) @ self.time_inputs
        inputs = self._dropout(inputs)
        hidden = self._recur(inputs.unflatten(1, (cases, length)), past) + inputs @ self.skip
        hidden = hidden.index_select(1, mask.flatten().nonzero()[:, 0])  # (M, N, hidden)

        codes = codes.long()
        done = self._dropout((codes % CODES > 0).to(hidden.dtype))
        hidden = self._dropout(hidden + done @ tables["done"])
        by_code = 0.3 * hidden @ self.context_gates @ _code_tables(codes.device)[2]
        own_row = codes + tables["first_rows"]
        scores = by_code.gather(2, codes.expand(members, -1, -1))  # (M, N, I)
        scores = scores + tables["scores"].index_select(1, own_row.flatten()).view_as(scores)

        labels = self.num_labels + 1
        logits = scores[..., 1:labels] + hidden @ tables["outputs"].mT
        if self.num_parts:
            if "parts" not in tables:
                has_item = scores.new_zeros(labels - 1, codes.shape[1])
                tables["parts"] = has_item.scatter_(1, self.label_items, 1)[:, labels:].T
            logits = logits + scores[..., labels:] @ tables["parts"]
        return logits, 0.3 * hidden @ self.time_outputs

    def forward(
        self,
        mask: Tensor,
        past: Past,
        input_ids: Tensor,
        part_ids: Tensor,
        word_ids: Tensor,
        clock: Tensor | None,
    ) -> tuple[Tensor, Tensor]:
        items = self.items(input_ids, part_ids)
        return self.score(items, word_ids, clock, self.history_codes(items, past)[mask], mask, past)

    def _dropout(self, values: Tensor) -> Tensor:
        if not self.training:
            return values
        # Several times faster than `functional.dropout` on a CPU.
        rate = self.config.dropout
        return values * torch.rand_like(values).ge_(rate).div_(1 - rate)

    def _recur(self, inputs: Tensor, past: Past) -> Tensor:
        """Each member's LSTM over its inputs (M, B, T, size), giving (M, B × T, hidden)."""
        members, cases, length, _ = inputs.shape
        hidden, cell = past.get("lstm") or inputs.new_zeros(2, members, cases, self.skip.shape[2])
        if length > 1 or self.training:
            runs = [
                lstm(own, (own_hidden[None], own_cell[None]))
                for lstm, own, own_hidden, own_cell in zip(
                    self.lstms, inputs, hidden, cell, strict=True
                )
            ]
            past["lstm"] = [torch.cat([state[part] for _, state in runs]) for part in (0, 1)]
            return torch.stack([outputs for outputs, _ in runs]).flatten(1, 2)
        # A live step: one product for all members costs less than one call of `nn.LSTM`.
        if "cell" not in past:
            layers = [list(lstm.parameters()) for lstm in self.lstms]
            input_weight, hidden_weight, *biases = map(torch.stack, zip(*layers, strict=True))
            weight = torch.cat([input_weight, hidden_weight], dim=2).mT.contiguous()
            past["cell"] = (biases[0] + biases[1])[:, None], weight
        bias, weight = past["cell"]
        gates = torch.baddbmm(bias, torch.cat([inputs[:, :, 0], hidden], dim=2), weight)
        admit, forget, _, emit = gates.sigmoid().chunk(4, dim=2)
        cell = forget * cell + admit * gates.chunk(4, dim=2)[2].tanh()
        past["lstm"] = emit * cell.tanh(), cell
        return past["lstm"][0]


def _bag(table: Tensor, ids: Tensor) -> Tensor:
    """Sum the rows (N, K) of a table (rows, M, size) at a steady scale, giving (M, N, size)."""
    counts = ids.count_nonzero(1).clamp(min=1).to(table.dtype)
    weights = (0.6 * counts.rsqrt())[:, None].expand_as(ids)
    sums = functional.embedding_bag(
        ids, table.flatten(1), mode="sum", per_sample_weights=weights, padding_idx=0
    )
    return sums.view(len(ids), table.shape[1], -1).transpose(0, 1)


def _by_row(table: Tensor) -> Tensor:
    return table.transpose(0, 1).contiguous()
