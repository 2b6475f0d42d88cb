from graphlib import TopologicalSorter

import grimp


def test_no_module_imports_itself_through_others():
    """Imports inside a function or under TYPE_CHECKING count too."""
    graph = grimp.build_graph("stacktool", cache_dir=None)
    imports = {m: graph.find_modules_directly_imported_by(m) for m in graph.modules}

    assert "stacktool.github.client" in imports["stacktool.context"]  # under TYPE_CHECKING
    assert "stacktool.cli.run_record" in imports["stacktool.cli.main"]  # inside a function
    TopologicalSorter(imports).prepare()  # Its CycleError names the modules of a cycle.
