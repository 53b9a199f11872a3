"""A package of a project's own, as a local wheel, so that no test needs an index."""

import zipfile

_INFO = "own_engine-1.0.dist-info"


def requirement(project, value="first"):
    """Write the wheel of a module `own_engine`, and return the line that names it."""
    files = {
        "own_engine.py": f"VALUE = {value!r}\n\ndef main():\n    print(VALUE)\n",
        f"{_INFO}/METADATA": "Metadata-Version: 2.1\nName: own-engine\nVersion: 1.0\n",
        f"{_INFO}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        f"{_INFO}/entry_points.txt": "[console_scripts]\nown-engine = own_engine:main\n",
    }
    files[f"{_INFO}/RECORD"] = "".join(f"{name},,\n" for name in [*files, f"{_INFO}/RECORD"])
    (project / "wheels").mkdir(parents=True, exist_ok=True)
    with zipfile.ZipFile(project / "wheels/own_engine-1.0-py3-none-any.whl", "w") as wheel:
        for name, text in files.items():
            wheel.writestr(name, text)
    return "./wheels/own_engine-1.0-py3-none-any.whl\n"
