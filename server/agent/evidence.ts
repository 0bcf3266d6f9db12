import type { TreeChange, Trees } from '../projects/trees.ts'
import type { Evidence, Flag, TestResult } from '../protocol/evidence.ts'
import type { Verification } from './verify.ts'

const TEST_FILE =
  /(^|\/)(tests?|__tests__|specs?|__snapshots__|testdata)\/|(^|\/)(tests?|test[_-][^/]*)\.\w+$|[._-](test|spec)s?\.\w+$|Tests?\.(java|kt|cs)$/
const TEST_CONFIG =
  /(^|\/)(conftest\.py|pytest\.ini|tox\.ini|noxfile\.py|(sitecustomize|unittest|pytest)(\.py|\/__\w+__\.py)|\.mocharc[^/]*|\.npmrc|(jest|vitest|playwright|karma)\.(config|conf|workspace|setup)\.\w+)$/
/** Files of which only some lines configure tests. */
const MIXED_CONFIG = /(^|\/)(pyproject\.toml|setup\.cfg|Cargo\.toml|pom\.xml|Makefile|vite\.config\.\w+)$/
const SKIP =
  /\.(skip|only|todo)\b|\bskip: |\bx(it|test|describe)\(|\bskip(If|Unless|Test|if)?\(|@(unittest\.)?skip|xfail|expectedFailure|\bt\.Skip|#\[ignore|@Disabled|@Ignore/g
const TEST_CASE = /^\s*(async )?def test|^\s*x?(it|test)(\.\w+)?\(|^func Test|#\[(tokio::)?test\]|@Test\b/gm

export function isTestFile(path: string): boolean {
  return TEST_FILE.test(path)
}

function count(text: string, pattern: RegExp): number {
  return text.match(pattern)?.length ?? 0
}

function testSettings(path: string, text: string): string {
  if (path.endsWith('package.json')) {
    try {
      const { scripts, jest, mocha, ava } = JSON.parse(text) as Record<string, object | undefined>
      // The test script may call others.
      const all = Object.entries(scripts ?? {})
      const own = all.filter(([name]) => /test/.test(name))
      const called = all.filter(([name]) => own.some(([, script]) => String(script).includes(`run ${name}`)))
      return JSON.stringify([own, called, jest, mocha, ava])
    } catch {
      return text
    }
  }
  // A section runs from one unindented heading, target or top-level line to the next.
  const sections = text.split(path.endsWith('Makefile') ? /^(?=\S)/m : /^(?=\[)|(?=<(?:plugin|properties)>)/m)
  return sections.filter((section) => /test|surefire/i.test(section)).join('')
}

function flagOf(
  { path, before, after }: TreeChange,
  was: string,
  is: string,
  commands: string[],
): Flag['kind'] | undefined {
  const inCommand = commands.some((command) =>
    command.split(/[\s;&|()'"]+/).some((word) => word.replace(/^\.\//, '') === path),
  )
  if (TEST_CONFIG.test(path) || (inCommand && !isTestFile(path))) return 'test_config_changed'
  if (MIXED_CONFIG.test(path) || /(^|\/)package\.json$/.test(path))
    return testSettings(path, was) === testSettings(path, is) ? undefined : 'test_config_changed'
  // Rust keeps tests inside source files.
  if (!before || !(isTestFile(path) || path.endsWith('.rs'))) return undefined
  if (count(is, SKIP) > count(was, SKIP) && (isTestFile(path) || is.includes('#[ignore'))) return 'test_skipped'
  if (count(is, TEST_CASE) < count(was, TEST_CASE)) return 'test_deleted'
  if (!isTestFile(path)) return undefined
  return after ? 'test_edited' : 'test_deleted'
}

/** The changes that could make tests pass without making the code right. */
export async function flagsOf(trees: Trees, from: string, to: string, commands: string[]): Promise<Flag[]> {
  const changes = (await trees.changes(from, to)).filter(
    ({ before, after }) => ![before?.mode, after?.mode].includes('160000'),
  )
  const oids = changes.flatMap(({ before, after }) => [before?.oid ?? [], after?.oid ?? []].flat())
  const contents = new Map((await trees.blobs(oids)).map((bytes, index) => [oids[index], bytes]))
  const text = (oid: string | undefined): string => contents.get(oid)?.toString('utf8', 0, 2 ** 21) ?? ''
  return changes.flatMap((change) => {
    const kind = flagOf(change, text(change.before?.oid), text(change.after?.oid), commands)
    return kind ? [{ kind, path: change.path }] : []
  })
}

function gapOf(tests: TestResult[]): string | undefined {
  if (tests.length === 0) return "The project has no test command. Set one in the project's settings."
  const bad = tests.find((result) => !result.passed)
  if (!bad) return undefined
  if (bad.exitCode === null) return `\`${bad.command}\` did not run to its end.`
  const empty = bad.ran === 0 && bad.failed.length === 0 && [0, 5].includes(bad.exitCode)
  return empty ? `\`${bad.command}\` found no tests to run.` : `\`${bad.command}\` failed.`
}

/** The evidence covers the session's whole diff, since that is what people will take. */
export async function evidenceOf(trees: Trees, base: string, verification: Verification): Promise<Evidence> {
  const { tree, tests } = verification
  const commands = tests.map((result) => result.command)
  const [files, flags] = await Promise.all([trees.stat(base, tree), flagsOf(trees, base, tree, commands)])
  return { ...verification, files, flags, gap: gapOf(tests) }
}
