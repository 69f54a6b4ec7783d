"""Work for the interpreter: parsing, tree walks, compiling, JSON, regular expressions, sorting."""
import ast
import json
import re
from collections import Counter
from pathlib import Path

FILES = 150

words = Counter()
for path in sorted(Path(ast.__file__).parent.glob("*.py"))[:FILES]:
    source = path.read_text()
    tree = ast.parse(source)
    compile(tree, path.name, "exec")
    words.update(re.findall(r"\w+", ast.unparse(tree)))
    json.loads(json.dumps(sorted(words.most_common(500))))
