"""Holds schemas and documents against GitHub's published GraphQL schema."""

from collections.abc import Iterator, Mapping
from typing import Any

from graphql import (
    GraphQLEnumType,
    GraphQLError,
    GraphQLInputObjectType,
    GraphQLInterfaceType,
    GraphQLObjectType,
    GraphQLSchema,
    GraphQLUnionType,
    NoDeprecatedCustomRule,
    OperationDefinitionNode,
    build_schema,
    get_variable_values,
    is_non_null_type,
    parse,
    print_ast,
    specified_rules,
    validate,
)


class GraphQLChecker:
    def __init__(self, source: str) -> None:
        # GitHub's schema breaks a few of the specification's rules itself.
        self.schema = build_schema(source, assume_valid=True)

    def document_problems(
        self, query: str, variables: Mapping[str, Any] | None = None
    ) -> list[str]:
        """What GitHub would reject in a request, and any deprecated field that it uses."""
        try:
            document = parse(query)
        except GraphQLError as error:
            return [error.message]
        errors = validate(self.schema, document, [*specified_rules, NoDeprecatedCustomRule])
        for operation in [] if errors else document.definitions:
            if isinstance(operation, OperationDefinitionNode):
                declared = operation.variable_definitions or ()
                coerced = get_variable_values(self.schema, declared, dict(variables or {}))
                errors += coerced if isinstance(coerced, list) else []
        return [error.message for error in errors]

    def subset_problems(self, ours: GraphQLSchema) -> list[str]:
        """Everything that `ours` adds to GitHub's schema or declares differently."""
        return [
            problem
            for name, kind in ours.type_map.items()
            if not name.startswith("__")
            for problem in _compare_types(name, kind, self.schema.type_map.get(name))
        ]


def _compare_types(name: str, ours: Any, theirs: Any) -> Iterator[str]:
    if type(ours) is not type(theirs):
        yield f"GitHub has no {type(ours).__name__} named {name}"
    elif isinstance(ours, GraphQLEnumType):
        yield from _extras(name, "value", ours.values, theirs.values)
    elif isinstance(ours, GraphQLUnionType):
        yield from _extras(name, "member", map(str, ours.types), map(str, theirs.types))
    elif isinstance(ours, GraphQLInputObjectType):
        yield from _compare_inputs(name, ours.fields, theirs.fields)
    elif isinstance(ours, GraphQLObjectType | GraphQLInterfaceType):
        yield from _extras(
            name, "interface", map(str, ours.interfaces), map(str, theirs.interfaces)
        )
        yield from _extras(name, "field", ours.fields, theirs.fields)
        for field_name in sorted(ours.fields.keys() & theirs.fields.keys()):
            where = f"{name}.{field_name}"
            our_field, their_field = ours.fields[field_name], theirs.fields[field_name]
            if str(our_field.type) != str(their_field.type):
                yield f"{where} is {our_field.type}, but {their_field.type} on GitHub"
            yield from _compare_inputs(where, our_field.args, their_field.args)


def _compare_inputs(
    where: str, ours: Mapping[str, Any], theirs: Mapping[str, Any]
) -> Iterator[str]:
    yield from _extras(where, "input", ours, theirs)
    for name, their_input in theirs.items():
        if name not in ours:
            if is_non_null_type(their_input.type) and their_input.ast_node.default_value is None:
                yield f"{where} lacks {name}, which GitHub requires"
        elif (ours_is := _signature(ours[name])) != (theirs_is := _signature(their_input)):
            yield f"{where}({name}) is {ours_is}, but {theirs_is} on GitHub"


def _signature(value: Any) -> str:
    default = value.ast_node.default_value
    return f"{value.type} = {print_ast(default)}" if default else str(value.type)


def _extras(where: str, what: str, ours: Any, theirs: Any) -> list[str]:
    return [f"{where} has no {what} {name} on GitHub" for name in sorted({*ours} - {*theirs})]
