"""Glovebox as the sandbox of an agent or evaluation framework.

Each of the modules `inspect_ai`, `deepagents`, `smolagents` and `autogen` needs an extra of this
package, which installs its framework.
"""
