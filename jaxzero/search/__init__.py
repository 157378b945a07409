"""Batched Monte Carlo tree search (MCTS), built on mctx.

Each simulation has the usual four steps. *Selection* follows a rule, such as PUCT, from the root to
an edge that has no child yet. *Expansion* adds that child, *evaluation* gives it a prior and a
value from the network, and the *backup* carries that value to the root.

Start with `planner.py`, which joins the other modules:

- `model.py` and `learned.py` turn a game's rules, or a learned model, into mctx's `recurrent_fn`.
- `policies.py` sets up mctx's Gumbel and PUCT searches, and `own_policy.py` a user's own.
- `fast_loop.py` runs the simulations in place of mctx's loop. It stores the tree as in `nodes.py`
  and `embeddings.py`, selects actions with `selection.py`, and backs values up with `backup.py`.
- `chance.py`, `proofs.py` and `reuse.py` add chance nodes, MCTS-Solver and subtree reuse.
- `leaves.py` is a second loop, for PUCT, which evaluates several leaves of one tree at a time.
  `resumable.py` carries such a tree over from one position to the next.
- `faults.py` checks the positions in a finished tree for faults in the game's rules.

In shapes, `B` is the number of positions that are searched at once, `N` is the number of nodes in
each tree, and `A` is the number of actions. A *lane* is one of the `B` searches.
"""
