//! What a session's interpreter does as a notebook would: displays, magics and shell commands.

use pb::execute_response::Event;

use crate::{live_session::Session, prelude::*};

pub struct Notebook(Session);

impl Notebook {
    pub async fn open(executor: &Executor, language: &str, live: bool) -> Self {
        let request = pb::CreateSessionRequest {
            language: language.into(),
            live,
            ..Default::default()
        };
        Self::create(executor, request).await
    }

    pub async fn create(executor: &Executor, request: pb::CreateSessionRequest) -> Self {
        Self(
            Session::create(&executor.stub().await, request)
                .await
                .unwrap(),
        )
    }

    pub async fn send(&self, request: pb::ExecuteRequest) -> Run {
        self.0.send(request).await.unwrap()
    }

    /// All that a snippet shows, in order. A display is a line: its text, or its type in brackets.
    pub async fn shown(&self, code: &str) -> String {
        self.shown_by(snippet("", code)).await
    }

    pub async fn shown_by(&self, request: pb::ExecuteRequest) -> String {
        let mut stub = self.0.stub.clone();
        let events = stub.execute(request.in_session(&self.0.id)).await;
        let mut events = events.unwrap().into_inner();
        let (mut run, mut shown) = (Run::default(), Vec::new());
        while let Some(response) = events.message().await.unwrap() {
            match response.event.as_ref().unwrap() {
                Event::Stdout(bytes) => shown.extend_from_slice(bytes),
                Event::Display(part) if part.media_type == "text/plain" => {
                    shown.extend_from_slice(&part.data);
                    shown.extend(part.last.then_some(b'\n'));
                }
                Event::Display(part) if part.last => {
                    shown.extend(format!("[{}]\n", part.media_type).bytes());
                }
                _ => {}
            }
            run.add(response);
        }
        run.ok();
        String::from_utf8(shown).unwrap()
    }

    /// The stderr of a snippet that must fail, and leave the interpreter running.
    pub async fn error(&self, code: &str) -> String {
        let run = self.send(snippet("", code)).await;
        let result = &run.result;
        assert!(result.exit_code == Some(1) && !result.state_lost, "{run:?}");
        run.err()
    }

    async fn check(&self, cells: &[(&str, &str)]) {
        for (code, expected) in cells {
            assert_eq!(self.shown(code).await, *expected, "{code}");
        }
    }
}

const DISPLAYS: &[(&str, &str)] = &[
    (
        "print(1); display(1 + 1, 'a'); print(3); 4",
        "1\n2\n'a'\n3\n4\n",
    ),
    (
        "%matplotlib inline\n%config InlineBackend.figure_format = 'retina'\n\
         import pandas\ndisplay(pandas.DataFrame({'a': [1]}))",
        "   a\n0  1\n[text/html]\n",
    ),
    (
        "from IPython.display import *\nclear_output()\n\
         display(HTML('<b>a</b>'), Markdown('*b*'), Math('c'), JSON({'d': 1}))",
        "<b>a</b>\n[text/html]\n*b*\n[text/markdown]\nc\n[text/latex]\n\
         {\"d\": 1}\n[application/json]\n",
    ),
    (
        "display(1, display_id=True).update(2)\ndisplay_html('<hr>', raw=True)",
        "1\n2\n<text/html>\n[text/html]\n",
    ),
    (
        "import PIL.Image\nclass Photo(PIL.Image.Image): __repr__ = lambda _: 'photo'\n\
         photo = PIL.Image.new('RGB', (2, 2)); photo.__class__ = Photo; photo.save('a.jpg')\n\
         display(photo, Image('a.jpg'))",
        "photo\n[image/png]\n<IPython.core.display.Image object>\n[image/jpeg]\n",
    ),
    // A figure that was displayed comes again at the end only if it has changed.
    (
        "import matplotlib.pyplot as plt\ndisplay(plt.figure())\n\
         display(plt.figure()); plt.plot([1])\nplt.figure()",
        "<Figure size 640x480 with 0 Axes>\n[image/png]\n<Figure size 640x480 with 0 Axes>\n\
         [image/png]\n<Figure size 640x480 with 0 Axes>\n[image/png]\n[image/png]\n",
    ),
    (
        "class Rich:\n def _repr_html_(self): return 1 / 0\n def _repr_svg_(self): return '<svg/>', {}\n \
         def _repr_mimebundle_(self, **_): return {'a/b+json': [1], 'text/plain': 'rich'}\nRich()",
        "rich\n[a/b+json]\n[image/svg+xml]\n",
    ),
    (
        "from IPython.core.interactiveshell import InteractiveShell\n\
         InteractiveShell.ast_node_interactivity = 'all'",
        "",
    ),
    ("1\nx = 2\nx", "1\n2\n"),
];

#[tokio::test]
async fn displays_are_the_same_with_and_without_ipython() {
    let executor = Executor::start("");
    for (language, is_real) in [("python-data", "False\n"), ("python-full", "True\n")] {
        let notebook = Notebook::open(&executor, language, false).await;
        notebook.check(DISPLAYS).await;
        let asked = "import IPython; hasattr(IPython, 'embed')";
        assert_eq!(notebook.shown(asked).await, is_real);
        let picture = "Image('a.jpg')";
        let run = notebook.send(snippet("", picture)).await;
        assert!(run.displays["image/jpeg"].starts_with(b"\xff\xd8"));
    }
}

const MAGICS: &[(&str, &str)] = &[
    // Valid Python keeps its meaning, also beside a magic.
    (
        "!true\ns = '''\n!a\n%b'''\nn = (7\n% 4)\nm = 7 \\\n% 5\nb = (1\n!= 2)\ns, n, m, b  # ok?",
        "('\\n!a\\n%b', 3, 2, True)\n",
    ),
    (
        "def f(word):\n    for i in range(2):\n        !echo {i + 1:02} $word.csv '$word' $USER\nf('é')",
        "01 é.csv $word nobody\n02 é.csv $word nobody\n",
    ),
    (
        "!echo a b | awk '{print $2}'; echo {1,2} '{\"a\": {\"b\":1}}' \\\n  c",
        "b\n1 2 {\"a\": {\"b\":1}} c\n",
    ),
    ("!n=8; echo $n $$n ${n} {{n}}", "3 8 8 {n}\n"),
    (
        "lines = !echo a; echo b >&2; exit 3\nlines, lines.s, _exit_code",
        "(['a', 'b'], 'a b', 3)\n",
    ),
    (
        "%mkdir 'a b'\n%cd a b\n%env K=v w",
        "/work/a b\nenv: K=v w\n",
    ),
    ("%%bash\necho $PWD $K", "/work/a b v w\n"),
    ("%cd -q -\nhere = %pwd\nhere", "'/work'\n"),
    ("%%writefile m.py\ndef g(): return 1", "Writing m.py\n"),
    (
        "%load_ext autoreload\n%autoreload 2\nfrom m import g\ng()",
        "1\n",
    ),
    ("!sed -i s/1/2/ m.py; touch -d tomorrow m.py", ""),
    ("g()", "2\n"),
    (
        "%%writefile -a m.py\nimport sys; words = sys.argv",
        "Appending to m.py\n",
    ),
    ("%run m.py 'x y'\nwords", "['m.py', 'x y']\n"),
    ("g??", "def g(): return 2\n"),
    ("%%capture kept\n%%time\nt = 5\n!echo a\nt", ""),
    (
        "t, kept.stdout.startswith('a\\nCPU times'), kept.outputs",
        "(5, True, [{'text/plain': b'5'}])\n",
    ),
    (
        "calls = []\nr = %timeit -oq -n3 -r 2 calls.append(1)\nlen(calls), r.loops",
        "(6, 3)\n",
    ),
    (
        "%timeit -q -n1 -r1 calls.extend([1,\n    2])\nlen(calls)",
        "8\n",
    ),
    ("!true\nfrom __future__ import division\n1 / 2", "0.5\n"),
    ("cat m.py | wc -l", "2\n"),
    ("%%markdown\n# a", "# a\n[text/markdown]\n"),
];

/// A snippet, and what its traceback must hold.
const MISTAKES: &[(&str, &str)] = &[
    ("!true \\\n  a\n1 / 0", "line 3, in <module>\n    1 / 0\n"),
    ("%%time\n\n1 / 0", "line 3, in <module>\n    1 / 0\n"),
    (
        "\n%time 1 / 0",
        "line 2, in <module>\n    %time 1 / 0\n          ~~^~~\n",
    ),
    ("!true\ndef (", "line 2\n    def (\n"),
    (
        "%nonsense",
        "UsageError: %nonsense is not one of this session's magics",
    ),
    ("%bash", "Did you mean %%bash?"),
    ("1\n%%time", "%%time must be on the snippet's first line"),
    (
        "%load_ext cython",
        "the only extension in a session is autoreload",
    ),
    ("%%writefile\na", "%%writefile: name one file"),
    ("%%bash\nexit 4", "exit status 4"),
];

#[tokio::test]
async fn magics_and_shell_commands_work_and_tracebacks_keep_their_lines() {
    let executor = Executor::start("");
    for (language, live) in [("python", true), ("pypy", false)] {
        let notebook = Notebook::open(&executor, language, live).await;
        notebook.check(MAGICS).await;
        for (code, expected) in MISTAKES {
            let error = notebook.error(code).await;
            let is_clean = !error.contains("/.glovebox") && !error.contains("During handling");
            assert!(error.contains(expected) && is_clean, "{code}\n{error}");
        }
    }
}

#[tokio::test]
async fn a_snippet_runs_and_imports_in_its_working_directory() {
    let executor = Executor::start("");
    let languages = [
        (
            "python",
            "import m; print(m.a)",
            "import os; print(os.getcwd(), os.environ['PWD'])",
        ),
        (
            "javascript",
            "import m from './m.js'; console.log(m.a * require('./m.js').a / 7)",
            "console.log(process.cwd(), process.env.PWD)",
        ),
    ];
    for (language, import, place) in languages {
        let notebook = Notebook::open(&executor, language, true).await;
        let files = "mkdir /tmp/d; cd /tmp/d; echo a=7 >m.py; echo exports.a=7 >m.js";
        notebook.send(bash(files)).await.ok();
        let inside = |code| snippet("", code).with(|it| it.working_directory = "/tmp/d".into());
        assert_eq!(notebook.shown_by(inside(import)).await, "7\n");
        assert_eq!(notebook.shown_by(inside(place)).await, "/tmp/d /tmp/d\n");
        assert!(
            !notebook
                .send(inside("undefined_name"))
                .await
                .result
                .succeeded
        );
        assert_eq!(notebook.shown(place).await, "/work /work\n");
    }
}

/// Each answers on port 8000, and first prints far more than a pipe holds.
const SERVERS: &[(&str, &str)] = &[
    (
        "python",
        "import http.server, subprocess, threading\n\
         subprocess.Popen(['python', '-m', 'http.server', '8001'])\n\
         class Handler(http.server.BaseHTTPRequestHandler):\n def do_GET(self):\n  \
         print('x' * 300_000); display('x' * 300_000); self.send_response(200); self.end_headers()\n\
         server = http.server.HTTPServer(('', 8000), Handler)\n\
         threading.Thread(target=server.serve_forever).start()",
    ),
    (
        "javascript",
        "require('http').createServer((_, out) => { console.log('x'.repeat(3e5)); out.end() }).listen(8000)\n\
         const child = \"require('http').createServer((_, out) => { console.log(1); out.end() }).listen(8001)\"\n\
         void require('child_process').spawn('node', ['-e', child], { stdio: 'inherit' }).unref()",
    ),
];

#[tokio::test]
async fn servers_that_a_snippet_starts_answer_between_snippets() {
    let executor = Executor::start("");
    for (language, server) in SERVERS {
        let notebook = Notebook::open(&executor, language, true).await;
        notebook.shown(server).await;
        let visits = "for port in 8000 8001 8000 8001; do\n\
                      until curl --fail --silent 127.0.0.1:$port >/dev/null; do sleep 0.1; done; done";
        assert_eq!(notebook.send(bash(visits)).await.ok(), "");
        assert_eq!(notebook.shown("6 * 7").await, "42\n");
    }
}
