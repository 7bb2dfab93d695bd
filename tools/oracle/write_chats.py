"""Records what `transformers`, with Jinja, makes of chat templates.

Usage: write_chats.py text/chat/testdata
"""

import json
import sys
from pathlib import Path
from typing import Any

from transformers.utils.chat_template_utils import render_jinja_template

Json = dict[str, Any]

WEATHER = {"name": "weather", "arguments": {"town": "Tromsø", "days": 2, "at": [0.5, None, True]}}
CHATS: list[list[Json]] = [
    [{"role": "user", "content": "Hi"}],
    [{"role": "user", "content": "One"}, {"role": "user", "content": "Two"}],
    [
        {"role": "system", "content": " Be brief.\n"},
        {"role": "user", "content": "Où? {{ 1 }}"},
        {"role": "assistant", "content": "<muse>\nhm\n</muse>\n Here. "},
        {"role": "user", "content": "And the weather?"},
        {"role": "assistant", "content": None, "tool_calls": [{"function": WEATHER}]},
        {"role": "tool", "content": "rain"},
        {"role": "tool", "content": "snow"},
        {"role": "assistant", "content": "<muse>\nwet\n</muse>Stay in."},
    ],
]
TOOL = {"type": "function", "function": {"name": "weather", "parameters": {"z": {}, "a": [1, []]}}}
TOKENS = {"bos_token": "<s>", "eos_token": "</s>"}
VALUES = {"s": " aé😀 b\n", "n": [3, 1, 2], "d": {"b": 1, "a": {"k": "it's"}, "items": 0}}

SPACING = [
    "a\n  {% if true %}\n b\n\t{% endif %}\nc\n",
    "a {% if true %} b {% endif %} c\n\n",
    "a \n {%- if true -%} \n b {{- 1 -}} \n c {%+ endif +%}\n d\n {%+ if 1 %}{% endif %}",
    "  {# one #}\n  {{ 1 }}\n {#- two -#} x\r\ny\r{# 3 +#}\n{ {#-#} }",
    "{% if 1 %}\n  {% if 1 %}  {% endif %}\n{% endif %}{{ 1 }}\n  {% if 1 %}{% endif %}",
]
STATEMENTS = [
    "{% set x = 1 %}{% for i in n %}{{ x }}{% set x = i %}{{ x }}{% endfor %}{{ x }}{{ i }}",
    "{% for i in n if i > 1 %}{{ [loop.index, loop.revindex, loop.length, loop.last] }}"
    "{{ loop.previtem }}{% else %}no{% endfor %}",
    "{% for i in x %}{% else %}no{% endfor %}{% for i in n %}{% break %}{% else %}e{% endfor %}",
    "{% for i in range(9) %}{% if i is odd %}{% continue %}{% elif i > 4 %}{% break %}{% endif %}"
    "{% for c in 'é!' %}{{ loop.index }}{{ c }}{% endfor %}{{ loop.index }}{% endfor %}",
    "{% for k, (a, b) in {'x': [1, 2]} | items %}{{ k, a, b }}{% endfor %}",
    "{% set x %} {{ n }} {% set y = 1 %}{% endset %}{{ x | trim }}{{ y }}",
    "{% macro f(k, by=2) %}{{ k }}{{ g }}{{ f(k - by, by=by) if k > 0 }}{% endmacro %}"
    "{% set g = '.' %}{% for g in [1] %}{{ f(4) }}{{ f(1, 1) }}{% endfor %}",
    "{% set x = 1 %}{% set x.y = 2 %}",
    "{% set a, b = n %}",
    "{% macro f() %}{% endmacro %}{{ f(1) }}",
    "{% if 1 %}",
    "{% endif %}",
    "{% break %}",
    "{{ 'a }}",
    "{# a",
]
EXPRESSIONS = r"""
1 + 2 * 3 - -4, 7 // -2, -7 % 3, 7 / 2, 6 / 3, 1.5 * 2, 1e16, 1e-5, 0.1 + 0.2, true + 1
'a' ~ 1 ~ none ~ x, 'ab' * 2, 2 * '-', n + [4], (1,) + (), 'a' "b", '\x41\u00e9\101\n\q\''
1 < 2.5, 'a' >= 'b', 1 == 1.0, n == [3, 1, 2], (1,) == [1], d != d, x == x, x == none
2 in n, 'é' in s, 'a' not in d, 1 in x, not 1 in n, 0 or 'a', '' and 1, not x or 1 and 0
(1 if x) ~ '', 1 if 0 else 2 if 0 else 3, {'a': {'b': 1}}, d, s, ['"\'\\', '\u200b\x7f']
n[0], n[-1], n.1, n[9] is defined, s[2], s[-3], d['a'].k, d['items'], d.items is defined
n[1:], n[:-1], n[::-1], n[-9:9:2], n[2:0:-1], s[1:4], s[::-2], none.x is defined
s | length, d | count, x | length, s | trim, 5 | string, s | list, d | list, n | first, s | last
n | join, n | join(', '), [d, d] | join('/', attribute='a.k'), '-'.join(['a', 'b'])
x | default('y'), x | d, 0 | default(1), 0 | default(1, true), x | default(none)
'aB c' | upper, 'aB' | lower, 'aB c' | capitalize, "aB c-d".title(), s | replace(' ', '_', 1)
n | reverse | list, s | reverse, n | select('gt', 1) | list, [0, 1] | reject | list, -1 | string
[d] | selectattr('b') | list | length, [d] | rejectattr('b', 'in', n) | list, none | select | list
n | map('string') | join, [d] | map(attribute='q', default=0) | list, 1 if [] | select else 0
d | tojson, s | tojson(ensure_ascii=true), d | tojson(separators=(',', ':'), sort_keys=true)
[] | tojson(indent=1), (1, 2.0, '\x01"') | tojson(indent='\t')
'<' ~ (d | tojson | safe)
x is undefined, none is none, s is string, 1 is number, true is integer, 1.0 is float
1 is true, 0 is boolean, d is mapping, n is not mapping, s is iterable, 1 is iterable
x is iterable, d is sequence, 2 is even, 1 is eq 1, 1 is in n, strftime_now is defined
s.split(), s.split(none, 1), 'a,,b,'.split(','), 'a,b,c'.split(',', 1), s.strip(' \nab')
s.lstrip(), s.rstrip(), s.startswith((' a', 'x')), s.endswith('b'), 'aaa'.replace('aa', 'b')
d.get('b'), d.get('q'), d.get('q', 2), d.keys() | list, d.values() | list, d.items() | first
range(2, 9, 3) | list, range(3, 0, -1) | list, dict(a=1), strftime_now('%Y') | length
1 < 2 <= 2, 3 > 2 > 2, {'b': 1, 'É': 2, 'C': 3, 'à': 4} | dictsort
' 12 ' | int, '-2.7' | int, 'a' | int, none | int, 2 | float, '.5' | float
x.y
x + 'a'
'a' + 1
1 // 0
1 < 'a'
none | length
n | select | length
none.strip()
1 +
"""


def record(source: str, messages: list[Json], variables: Json, prompt: bool = True) -> Json:
    """The output is None if Jinja fails."""
    try:
        output = render_jinja_template(
            [messages], chat_template=source, add_generation_prompt=prompt, **variables
        )[0][0]
    except Exception:
        output = None
    return {"messages": messages, "variables": variables, "prompt": prompt, "output": output}


def main() -> None:
    folder = Path(sys.argv[1])
    sources = SPACING + STATEMENTS + [f"{{{{ {e} }}}}" for e in EXPRESSIONS.strip().split("\n")]
    rows = [{"source": source} | record(source, [], VALUES) for source in sources]
    for file in sorted(folder.glob("*.jinja")):
        for chat in CHATS:
            for more, prompt in ({}, False), ({"tools": [TOOL], "enable_thinking": False}, True):
                rows += [
                    {"file": file.name} | record(file.read_text(), chat, TOKENS | more, prompt)
                ]
    lines = (json.dumps(row, ensure_ascii=False, separators=(",", ":")) + "\n" for row in rows)
    (folder / "answers.jsonl").write_text("".join(lines))


if __name__ == "__main__":
    main()
