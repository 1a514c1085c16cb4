"""Fusion as the paper draws it: every token is a query, through torch's own attention, an input at a time."""

import torch
from torch.nn.functional import multi_head_attention_forward


def plain_read(model, tokens, concepts):
    """The head's output at the first token, and its attention. `concepts` lacks the null one."""
    concepts, maps = torch.cat([model.null[None], concepts]), []
    for block in model.blocks:
        width = tokens.shape[1]
        weights = torch.cat([block.query.weight, block.key.weight, block.value.weight])
        biases = torch.cat([block.query.bias, torch.ones(width), block.value.bias])
        heads = block._shape[0]
        mixed, attention = multi_head_attention_forward(
            tokens,
            concepts,
            concepts,
            width,
            heads,
            weights,
            biases,
            None,
            None,
            False,
            0.0,
            block.output.weight,
            block.output.bias,
        )
        tokens = block.first_norm(tokens + mixed)
        tokens = block.second_norm(tokens + block.feed_forward(tokens))
        maps.append(attention[0])
    return model.head(tokens[0]), torch.stack(maps).mean(0)


def plain_sage(sage, features, neighbours):
    """`neighbours` is a dense matrix of ones."""
    means = neighbours / neighbours.sum(1, keepdim=True).clamp(min=1)
    hidden = (sage.first.lin_r(features) + sage.first.lin_l(means @ features)).relu()
    return sage.second.lin_r(hidden) + sage.second.lin_l(means @ hidden)


def plain_ranks(vectors, relations, edges, known):
    ranks, known = [], set(map(tuple, known.tolist()))
    for side in (2, 0):
        for edge in edges.tolist():
            rivals = [(*edge[:side], node, *edge[side + 1 :]) for node in range(len(vectors))]
            scores = [
                float((vectors[h] * relations[r] * vectors[t]).sum())
                for h, r, t in [edge, *(each for each in rivals if each not in known)]
            ]
            places = [
                place
                for place, score in enumerate(sorted(scores, reverse=True), start=1)
                if score == scores[0]
            ]
            ranks.append(sum(places) / len(places))
    return ranks
