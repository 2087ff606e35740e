# An env file, and its settings or the line of its fault.
- {file: 'A=^kv/data/\w+$', want: {A: '^kv/data/\w+$'}}
- {file: "A=pa$word\nB=\"pa$word\"\nC='${HOME}'\nD=\"^a$\"", want: {A: pa$word, B: pa$word, C: "${HOME}", D: ^a$}}
- {file: 'A="a\nb"c"', want: {A: 'a\nb"c'}}
- {file: "A = a b=c # note\nB=a#b\nC=\"a #b\" # \"note\"", want: {A: a b=c, B: "a#b", C: "a #b"}}
- {file: "\n  # note\nA=\nB= # note\nC=''\n\n", want: {A: "", B: "", C: ""}}
- {file: "A=\"one\r\ntwo\"\r\nB=b\r\n", want: {A: "one\ntwo", B: b}}
- {file: "A=a\n\nB b\n", line: 3}
- {file: "# note\nA=\"a\nB=\"b\"\n", line: 2}
