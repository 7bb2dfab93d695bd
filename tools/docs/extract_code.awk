# Turns the ```cpp blocks of Markdown pages into one C++ file, so that the build compiles them.
# Compiler errors point at the pages' own lines.
#
# A block becomes the body of a function that returns Status, with "runnel/runnel.h" included and
# the namespace runnel in use. Its #include lines move above that function. A one-line HTML comment
# before the block changes this:
#
#   <!-- given: Scope s, Output loss -->   The function's parameters: what the block assumes.
#   <!-- file scope -->                    The block defines functions or classes.
#   <!-- not compiled: REASON -->          The block is not Runnel code.
#
# Every fence must name a language from the list below, so that no misspelling skips the compiler.

BEGIN {
  split("c cmake cpp mermaid python sh starlark text yaml", names)
  for (i in names) languages[names[i]] = 1
  print "#pragma GCC diagnostic ignored \"-Wunused-variable\""
  print "#pragma GCC diagnostic ignored \"-Wunused-but-set-variable\""
  print "#include <iostream>\n#include \"runnel/runnel.h\""
}

function fail(line, message) {
  printf "%s:%d: error: %s\n", page, line, message > "/dev/stderr"
  failed = 1
}

function line_directive(line) {
  return sprintf("#line %d \"%s\"\n", line, page)
}

function write_block(    opening, closing) {
  if (note != "file scope") {
    opening = "Status Run(" substr(note, length("given: ") + 1) ") {"
    closing = "return OkStatus(); }"
  }
  printf "%s%s", includes, line_directive(note == "" ? fence_line : note_line)
  printf "namespace block_%d { using namespace runnel; %s\n", ++blocks, opening
  printf "%s%s%s }\n", line_directive(fence_line + 1), body, closing
}

function end_page() {
  if (fence_line) fail(fence_line, "this code block is never closed")
  fence_line = 0
  note = ""
}

FNR == 1 {
  end_page()
  page = FILENAME
}

fence_line && /^[ \t]*```[ \t]*$/ {
  if (language == "cpp" && note !~ /^not compiled/) write_block()
  fence_line = 0
  note = ""
  next
}

fence_line {
  if ($1 == "#include") {
    includes = includes line_directive(FNR) $0 "\n"
    $0 = ""
  }
  body = body $0 "\n"
  next
}

/^[ \t>]*(```|~~~)/ {
  fence_line = FNR
  language = $0
  sub(/^[ \t]*```/, "", language)
  if (!(language in languages))
    fail(FNR, "a code block must open with ``` and a language that tools/docs/extract_code.awk lists")
  includes = body = ""
  next
}

/^[ \t]*<!-- (given: .*|file scope|not compiled: .+) -->$/ {
  note = $0
  sub(/^[ \t]*<!-- /, "", note)
  sub(/ -->$/, "", note)
  note_line = FNR
  next
}

# Otherwise a stray "not compiled" would apply to a block far below it.
NF && note != "" {
  fail(note_line, "this comment must stand directly before a code block")
  note = ""
}

END {
  end_page()
  exit failed
}
