"""A PR may say that it reverts or relands a change only if its diff bears that out."""

from stacktool.git import diffs, objects
from stacktool.git.diffs import TreePair
from stacktool.model.message import Message
from stacktool.model.relation import Kind, Reference, read_relation
from stacktool.repo.context import Context
from stacktool.repo.local_stack import Trunk


def has_unproven_claim(context: Context, trunk: Trunk, message: Message, change: TreePair) -> bool:
    """Hearsay needs no check here, since the ledger always tests that against the diff."""
    relation = read_relation(message)
    claims = [r for r in relation.references if not r.is_hearsay] if relation else []
    if not claims:
        return False
    from stacktool.repo.ledger.evidence import measure_revert
    from stacktool.repo.ledger.ledger import consult

    clone = context.clone
    (candidate,) = objects.scratch_commits(clone, *change)

    def holds(claim: Reference, oid: str) -> bool:
        if claim.undoes and measure_revert(clone, oid, candidate).is_related:
            return True
        # A reland often copies the marks of the revert that it takes back.
        return bool(relation and relation.titled_reland) and _touches(context, oid, change)

    named = consult(context, trunk, lambda ledger: [ledger.named_by(claim) for claim in claims])
    verdicts = [
        any(holds(claim, oid) for oid in oids)
        for claim, oids in zip(claims, named, strict=True)
        if oids
    ]
    is_by_title_alone = all(claim.kind is Kind.TITLE for claim in claims)
    return not (all(verdicts) and (verdicts or is_by_title_alone))


def _touches(context: Context, oid: str, change: TreePair) -> bool:
    commit = objects.read_commits(context.clone, [oid])[oid]
    parents = objects.read_commits(context.clone, commit.parents[:1])
    made = [(parent.tree, commit.tree) for parent in parents.values()]
    paths = diffs.changed_paths(context.clone, {change, *made})
    return any(set(paths[pair]) & set(paths[change]) for pair in made)
