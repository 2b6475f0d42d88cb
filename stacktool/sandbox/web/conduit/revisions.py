"""Searching and editing revisions, their comments, and the edges between them."""

from functools import partial

from stacktool.sandbox.differential import statuses
from stacktool.sandbox.differential.editing import RevisionEditor
from stacktool.sandbox.differential.errors import ConduitError
from stacktool.sandbox.differential.records import RevisionComment, RevisionRecord, phid
from stacktool.sandbox.web.conduit.calls import PAGING, SEARCH, ConduitCall, Json, Methods
from stacktool.sandbox.web.conduit.people import named_objects

methods = Methods()
_EDGE_TYPES = ("revision.parent", "revision.child")


@methods.on("differential.revision.search", SEARCH)
def search(call: ConduitCall) -> Json:
    wanted = call.constraints(ids=int, phids=str, authorPHIDs=str, statuses=str, createdStart=int)

    def matches(revision: RevisionRecord) -> bool:
        group = "closed()" if revision.is_closed else "open()"
        return (
            call.store.can_view(call.user_phid, revision)
            and revision.id in wanted.get("ids", [revision.id])
            and revision.phid in wanted.get("phids", [revision.phid])
            and revision.author_phid in wanted.get("authorPHIDs", [revision.author_phid])
            and bool({revision.status, group} & set(wanted.get("statuses", [group])))
            and revision.created_at >= wanted.get("createdStart", 0)
        )

    found = {revision.id: revision for revision in call.store.revisions if matches(revision)}
    return call.search_result(found, partial(_revision, call))


@methods.on(
    "differential.revision.edit", {"transactions": list, "objectIdentifier": object}, writes=True
)
def edit(call: ConduitCall) -> Json:
    given = call.params.get("transactions", [])
    if not all(isinstance(each, dict) and {"type", "value"} <= each.keys() for each in given):
        raise ConduitError('Each item of "transactions" must have a "type" and a "value".')
    reviewers = named_objects(call.hub.state).values()
    editing = RevisionEditor(
        call.store, call.user_phid, call.params.get("objectIdentifier"), reviewers
    )
    effective = editing.apply([(str(each["type"]), each["value"]) for each in given])
    call.writes += bool(effective)
    return {
        "object": {"id": editing.revision.id, "phid": editing.revision.phid},
        "transactions": [{"phid": phid("XACT-DREV", number)} for number in effective],
    }


@methods.on("transaction.search", {"objectIdentifier": object, **PAGING})
def search_comments(call: ConduitCall) -> Json:
    revision = _find(call, call.params.get("objectIdentifier"))
    return call.page({each.id: each for each in revision.remarks}, partial(_comment, revision))


@methods.on("edge.search", {"sourcePHIDs": list, "types": list, **PAGING})
def search_edges(call: ConduitCall) -> Json:
    sources = {_find(call, name).phid for name in call.params.get("sourcePHIDs", [])}
    types = call.params.get("types", [])
    if not sources or not types or any(kind not in _EDGE_TYPES for kind in types):
        raise ConduitError("Edge queries need source PHIDs and known edge types.")
    edges = [
        {"sourcePHID": source, "edgeType": kind, "destinationPHID": destination}
        for child in call.store.revisions
        for parent in child.parent_phids
        for source, kind, destination in [
            (child.phid, "revision.parent", parent),
            (parent, "revision.child", child.phid),
        ]
        if source in sources and kind in types
    ]
    return call.page(dict(enumerate(edges)), dict)


def _find(call: ConduitCall, name: object) -> RevisionRecord:
    revision = call.store.revision(name)
    if revision is None:
        raise ConduitError(f'"{name}" does not identify a valid object.')
    return revision


def _revision(call: ConduitCall, revision: RevisionRecord) -> Json:
    reviewers = [
        {"reviewerPHID": who, "status": said, "isBlocking": said == "blocking", "actorPHID": None}
        for who, said in revision.reviewers.items()
    ]
    with_reviewers = call.params.get("attachments", {}).get("reviewers")
    return {
        "id": revision.id,
        "type": "DREV",
        "phid": revision.phid,
        "fields": {
            "title": revision.title,
            "uri": call.uri(f"D{revision.id}"),
            "authorPHID": revision.author_phid,
            "status": {
                "value": revision.status,
                "name": statuses.NAMES[revision.status],
                "closed": revision.is_closed,
            },
            "repositoryPHID": revision.repository_phid,
            "diffPHID": revision.diff_phid,
            "summary": revision.summary,
            "testPlan": revision.test_plan,
            "isDraft": revision.status == "draft",
            "dateCreated": revision.created_at,
            "dateModified": revision.modified_at,
        },
        "attachments": {"reviewers": {"reviewers": reviewers}} if with_reviewers else {},
    }


def _comment(revision: RevisionRecord, comment: RevisionComment) -> Json:
    about = {"authorPHID": comment.author_phid, "dateCreated": comment.created_at}
    return {
        "id": comment.id,
        "phid": phid("XACT-DREV", comment.id),
        "type": "comment",
        "objectPHID": revision.phid,
        **about,
        "comments": [{**about, "removed": False, "content": {"raw": comment.text}}],
        "fields": {},
    }
