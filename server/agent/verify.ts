import picomatch from 'picomatch'
import { fullDisk } from '../config/disk.ts'
import { messageOf } from '../protocol/errors.ts'
import type { TestCommand, TestResult } from '../protocol/evidence.ts'
import { fenced } from '../protocol/format.ts'
import { runTestCommand } from '../tools/test-run.ts'
import type { Exec } from '../tools/tool.ts'
import { paragraphs, requestOf, type RunContext, runOf } from './run.ts'

export const VERIFY_WORKSPACE = 'verify'
const MAX_REPORT_BYTES = 4_000

/** The commands whose paths the changes touch. A change that none of them covers may affect any, so all are run. */
export function commandsFor(tests: TestCommand[], changed: string[]): string[] {
  const covers = ({ path }: TestCommand, file: string): boolean => {
    const folder = path.replace(/^\.?\/|^\.$|\/(\*\*)?$/g, '')
    return folder === '' || `${file}/`.startsWith(`${folder}/`) || picomatch.isMatch(file, folder, { dot: true })
  }
  const uncovered = changed.length === 0 || changed.some((file) => !tests.some((test) => covers(test, file)))
  const chosen = uncovered ? tests : tests.filter((test) => changed.some((file) => covers(test, file)))
  return [...new Set(chosen.map((test) => test.command))]
}

/** Tests a tree in a checkout of its own, where nothing that the agent left in ignored files can sway the result. */
async function testTree(
  context: RunContext,
  tree: string,
  commands: string[],
  baseline: boolean,
): Promise<TestResult[]> {
  const { journal, benches, project, signal } = context
  const known = runOf(context).tested[tree] ?? []
  if (commands.every((command) => known.some((result) => result.command === command))) return known

  await journal.append({ type: 'tests.started', data: { tree, baseline, commands } })
  await benches.discard(context, VERIFY_WORKSPACE)
  const bench = await benches.open(context, VERIFY_WORKSPACE, tree)
  const limits = { timeoutSeconds: project.testTimeoutSeconds, maxOutputBytes: MAX_REPORT_BYTES }
  const exec: Exec = (command, options) =>
    bench.exec(context, {
      command,
      timeoutMs: limits.timeoutSeconds * 1_000,
      maxOutputBytes: options!.maxOutputBytes!,
      readOnly: false,
      signal,
    })
  const results: TestResult[] = []
  for (const command of commands) {
    const notRun = { command, exitCode: null, passed: false, ran: 0, failed: [], durationMs: 0 }
    results.push(
      await runTestCommand(exec, command, limits).catch((error: unknown) => ({ ...notRun, output: messageOf(error) })),
    )
    signal.throwIfAborted()
  }
  const failed = results.find((result) => !result.passed)
  // Tests that fail on a full disk say nothing about the code.
  const full = failed && fullDisk(context.config.THREADSMITH_HOME)
  if (full) throw new Error(`${full.detail} ${full.fix}`)
  if (failed) failed.output = paragraphs(failed.output, ...bench.takeNotes())
  await benches.discard(context, VERIFY_WORKSPACE)
  await journal.append({ type: 'tests.finished', data: { tree, baseline, results } })
  return results
}

export interface Verification {
  tree: string
  tests: TestResult[]
  newFailures: string[]
  oldFailures: string[]
}

/** Runs the test commands that were fixed at the run's start. Failures are compared with those of the starting tree. */
export async function verify(context: RunContext, tree: string): Promise<Verification> {
  const run = runOf(context)
  const changes = await context.repository.changes(context.journal.state.base.tree, tree)
  const tests = await testTree(
    context,
    tree,
    commandsFor(
      run.tests,
      changes.map(({ path }) => path),
    ),
    false,
  )
  const failing = tests.filter((result) => result.failed.length > 0)
  const before = await testTree(
    context,
    run.tree,
    failing.map(({ command }) => command),
    true,
  )
  const failedBefore = (command: string, name: string): boolean =>
    before.some((result) => result.command === command && result.failed.includes(name))
  const failures = (old: boolean): string[] =>
    failing.flatMap(({ command, failed }) => failed.filter((name) => failedBefore(command, name) === old))
  return { tree, tests, newFailures: failures(false), oldFailures: failures(true) }
}

/** Whether tests ran and failed. A missing sandbox or an empty suite is nothing that a debugger can mend. */
export function isDebuggable({ tests }: Verification): boolean {
  return tests.some(
    ({ passed, ran, failed, exitCode }) =>
      !passed && (ran !== 0 || failed.length > 0 || ![null, 0, 5].includes(exitCode)),
  )
}

function reportsOf(tests: TestResult[]): string[] {
  return tests.filter(({ passed }) => !passed).map(({ command, output }) => `$ ${command}\n${fenced(output)}`)
}

/** When the request is about failing tests, how they fail at the run's start; otherwise nothing. */
export async function failuresAsked(context: RunContext): Promise<string> {
  const request = requestOf(context)
  if (!/\b(tests?|specs?|ci)\b/i.test(request) || !/\b(fail\w*|broken|red|pass\w*)\b/i.test(request)) return ''
  return failuresAtStart(context)
}

/** How the tests fail at the run's start. They are run for this, once. */
export async function failuresAtStart(context: RunContext): Promise<string> {
  const { tree, tests } = runOf(context)
  await testTree(context, tree, commandsFor(tests, []), true)
  return knownFailures(context)
}

/** How the tests failed at the run's start, if they were run. */
export function knownFailures(context: RunContext): string {
  return failuresOf(context, runOf(context).tree, 'The tests fail so:')
}

/** How the tests failed on a tree, under a heading; nothing if they passed or were not run. */
export function failuresOf(context: RunContext, tree: string, heading: string): string {
  const reports = reportsOf((runOf(context).tested[tree] ?? []).filter(({ exitCode }) => exitCode !== null))
  return reports.length > 0 ? paragraphs(heading, ...reports) : ''
}

export function failureBrief({ tests, oldFailures }: Verification): string {
  return paragraphs(
    'The tests were run on the files as they are now, and they fail.',
    ...reportsOf(tests),
    oldFailures.length > 0 &&
      `These failed before the change too. If they test what was asked for, they must pass now; otherwise leave them: ${oldFailures.slice(0, 10).join(', ')}`,
    'Find the cause and fix the code.',
  )
}
