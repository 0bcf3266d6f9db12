// Many small models write good code and cannot work tools. When a task that was to change files has changed none,
// the code that its reply shows is written; or, if it fumbled its calls or met failing tests with talk alone, the
// generator writes the file.
import { posix } from 'node:path'
import type { SessionEvent } from '../protocol/events.ts'
import { MAIN } from '../protocol/state.ts'
import { decodeText } from '../tools/edit/index.ts'
import { isSourceFile } from '../tools/syntax/index.ts'
import { withShownCode } from './code-reply.ts'
import { isTestFile } from './evidence.ts'
import { type Assignment, runTask, type TaskResult } from './lane.ts'
import { ownCall } from './own-call.ts'
import { isRewritable, rewriteFile } from './rewrite.ts'
import { requestOf, type RunContext, runOf } from './run.ts'
import { mayShow, namedIn } from './shown-code.ts'

const RESCUE = '/rescue'
const MAX_FILES = 40
const MAX_FILE_BYTES = 200_000

/** A moment of the log. All here is judged by one, so that a resumed run comes to the same end. */
interface Moment {
  workspace: string
  tree: string
  /** Of the run, until then. */
  events: readonly SessionEvent[]
}

function momentAt(context: RunContext, workspace: string, seq: number): Moment {
  const run = runOf(context)
  const events = context.journal.events.slice(run.seq, seq)
  const trees = events.flatMap(({ type, data }) =>
    (type === 'checkpoint.saved' || type === 'step.started') && data.workspace === workspace ? data.tree : [],
  )
  return { workspace, tree: trees.at(-1) ?? run.tree, events }
}

/** The source files that the work may be about, in groups, the likeliest first. Tests are never among them. */
async function suspects(context: RunContext, { tree, events }: Moment, assignment: Assignment): Promise<string[][]> {
  const sources = (await context.repository.list(tree))
    .filter(({ path, bytes }) => isSourceFile(path) && !isTestFile(path) && bytes <= MAX_FILE_BYTES)
    .map(({ path }) => path)
  const changed = events.flatMap(({ type, data }) => (type === 'checkpoint.saved' ? data.files : []))
  const tried = events.flatMap(({ type, data, lane }) =>
    type === 'tool.requested' && lane === assignment.lane ? String(data.arguments.path) : [],
  )
  const groups = [assignment.paths ?? [], changed, namedIn(requestOf(context), sources), tried]
  const known = new Set(sources)
  const real = (paths: string[]): string[] => [...new Set(paths.map(posix.normalize))].filter((path) => known.has(path))
  return [...groups.map(real), sources].filter(({ length }) => length > 0 && length <= MAX_FILES)
}

/** The one file whose definitions the reply's code replaces, with its new content. */
async function shownEdit(
  context: RunContext,
  { tree }: Moment,
  groups: string[][],
  reply: string,
): Promise<{ path: string; content: string } | undefined> {
  for (const paths of reply.includes('```') ? groups : []) {
    const edits = []
    for (const path of paths) {
      const bytes = (await mayShow(context, path)) && (await context.repository.read(tree, path))
      const before = bytes && decodeText(bytes)?.text
      const content = before && (await withShownCode(path, before, reply))
      if (content && content !== before) edits.push({ path, content })
    }
    if (edits.length > 0) return edits.length === 1 ? edits[0] : undefined
  }
  return undefined
}

async function onlySuspect(context: RunContext, { tree }: Moment, [paths]: string[][]): Promise<string | undefined> {
  return paths?.length === 1 && (await isRewritable(context, tree, paths[0]!)) ? paths[0] : undefined
}

/** Whether it ended on a call that could not be read or that went wrong, other than a command that merely failed. */
function hasFumbled(own: SessionEvent[]): boolean {
  const last = own.findLast(({ type, data }) => type === 'tool.finished' || (type === 'model.replied' && data.problem))
  return last?.type === 'tool.finished' ? !last.data.success && !('exitCode' in last.data.metadata) : last !== undefined
}

/** Whether a report names the file, or a test file that is named after it. */
function isNamedIn(report: string, path: string): boolean {
  const { base, name } = posix.parse(path)
  const dotted = report.split(/[^\w.-]+/).filter((word) => /\.\w/.test(word))
  return dotted.some((word) => word === base || word.split(/[._-]?(?:tests?|spec)[._-]?|\./i).includes(name))
}

async function generate(
  context: RunContext,
  { workspace, tree }: Moment,
  { task, path, step }: { task: string; path: string; step: string },
): Promise<TaskResult | undefined> {
  const saved = await rewriteFile(context, { name: task + RESCUE, workspace, tree, path, step })
  return saved?.success ? { status: 'done', text: `Wrote ${path}.` } : undefined
}

/** Whether all that the run has changed is this file, by this lane's hand. */
function isOwnWork({ events }: Moment, lane: string, path: string): boolean {
  return events.every(
    (event) =>
      event.type !== 'checkpoint.saved' || (event.lane === lane && event.data.files.every((file) => file === path)),
  )
}

/** Whether the log has anything of this task. */
export function hasBegun(context: RunContext, task: string): boolean {
  const { tasks } = runOf(context)
  return task in tasks || `${task}${RESCUE}/write-1` in tasks
}

interface Change {
  /** Where people may have asked only a question, this settles it. */
  isWanted?: () => Promise<boolean>
  /** The task's brief reports failures. */
  mends?: boolean
}

/** Runs a task that is to change files. */
export async function runChange(
  context: RunContext,
  assignment: Assignment,
  { isWanted = async () => true, mends = false }: Change = {},
): Promise<TaskResult> {
  const result = await runTask(context, assignment)
  const task = runOf(context).tasks[assignment.task]!
  const { lane, workspace } = task
  const finished = context.journal.events
    .slice(task.seq)
    .find(({ type, data }) => type === 'lane.finished' && data.task === task.task)!
  const end = momentAt(context, workspace, finished.seq)
  const own = context.journal.events.slice(task.seq, finished.seq).filter((event) => event.lane === lane)
  // What rules or people have refused is not tried in another way.
  if (own.some(({ type, data }) => type === 'tool.finished' && data.metadata.blocked)) return result
  const fumbled = hasFumbled(own)
  const onlyTalked = mends && !own.some(({ type }) => type === 'tool.requested')
  if (!fumbled && !onlyTalked && !result.text.includes('```')) return result
  if (end.tree !== momentAt(context, workspace, task.seq).tree) return result

  const groups = await suspects(context, end, assignment)
  const edit = await shownEdit(context, end, groups, result.text)
  const suspect = !edit && (fumbled || onlyTalked) && (await onlySuspect(context, end, groups))
  // Talk is the right answer to failures that have nothing to do with the file.
  const path = suspect && (fumbled || isNamedIn(task.brief, suspect)) && suspect
  if (!(edit || path) || !(await isWanted())) return result
  if (path) {
    // Shown a wrong attempt, a small model copies it. Nobody else's work is lost by starting afresh.
    const afresh = mends && isOwnWork(end, lane, path)
    const [from, step] = afresh ? [{ ...end, tree: runOf(context).tree }, ''] : [end, task.brief]
    return (await generate(context, from, { task: task.task, path, step })) ?? result
  }
  await ownCall(context, { task: `${task.task}/shown`, lane, workspace }, { name: 'write_file', arguments: edit! })
  return result
}

/** Runs a task that is to mend what fails. Once a run has needed the generator, its tools are not tried again. */
export async function runMending(context: RunContext, assignment: Assignment): Promise<TaskResult> {
  const { task, workspace = MAIN } = assignment
  const { tasks } = runOf(context)
  if (task in tasks || !Object.keys(tasks).some((name) => name.includes(RESCUE)))
    return runChange(context, assignment, { mends: true })
  const begun = tasks[`${task}${RESCUE}/write-1`]
  const start = momentAt(context, workspace, begun?.seq ?? context.journal.state.lastSeq)
  const path = await onlySuspect(context, start, await suspects(context, start, assignment))
  if (!path) return runChange(context, assignment, { mends: true })
  const step = (await assignment.brief?.()) ?? ''
  return (await generate(context, start, { task, path, step })) ?? { status: 'failed', text: `${path} was not mended.` }
}
