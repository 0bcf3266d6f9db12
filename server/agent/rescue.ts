// Many small models write good code and cannot work tools. When a task that was to change files has changed none,
// the code that its reply shows is written; or, if it fumbled its calls or met failing tests with talk alone, the
// generator writes the file. So it does when a model that has no tool calls of its own has made one bad edit.
import type { SessionEvent } from '../protocol/events.ts'
import { MAIN } from '../protocol/state.ts'
import { decodeText } from '../tools/edit/index.ts'
import { withShownCode } from './code-reply.ts'
import { type Assignment, runTask, type TaskResult } from './lane.ts'
import { ownCall } from './own-call.ts'
import { rewriteFile } from './rewrite.ts'
import { modelFor, paragraphs, requestOf, type RunContext, runOf } from './run.ts'
import { mayShow } from './shown-code.ts'
import { isNamedIn, isOwnWork, type Moment, momentAt, onlyAsked, onlySuspect, suspects } from './suspects.ts'
import { failuresOf } from './verify.ts'

const RESCUE = '/rescue'
const BAD_EDIT = 'The edit did not work.'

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

/** Whether it ended on a call that could not be read or that went wrong, other than a command that merely failed. */
function hasFumbled(own: SessionEvent[]): boolean {
  const last = own.findLast(({ type, data }) => type === 'tool.finished' || (type === 'model.replied' && data.problem))
  return last?.type === 'tool.finished' ? !last.data.success && !('exitCode' in last.data.metadata) : last !== undefined
}

async function generate(
  context: RunContext,
  { workspace, tree }: Moment,
  { task, path, step }: { task: string; path: string; step: string },
): Promise<TaskResult | undefined> {
  // With no task beside the file, a small model hands it back as it is.
  const saved = await rewriteFile(context, {
    name: task + RESCUE,
    workspace,
    tree,
    path,
    step: step || requestOf(context),
  })
  return saved?.success ? { status: 'done', text: `Wrote ${path}.` } : undefined
}

function isBlocked({ type, data }: SessionEvent): boolean {
  return type === 'tool.finished' && Boolean(data.metadata.blocked)
}

/** Whether an edit of this file failed, broke its syntax, or was followed by tests that fail and name it. */
function hasEditedBadly(own: SessionEvent[], path: string): boolean {
  const edits = new Set<string>()
  return own.some(({ type, data }) => {
    if (type === 'tool.requested' && ['edit_file', 'write_file'].includes(data.name))
      if (`/${String(data.arguments.path)}`.endsWith(`/${path}`)) edits.add(data.callId)
    if (type !== 'tool.finished' || edits.size === 0) return false
    if (edits.has(data.callId)) return !data.success || 'syntaxError' in data.metadata
    return data.name === 'run_tests' && !data.success && isNamedIn(data.output, path)
  })
}

async function lacksToolCalls(context: RunContext, { role }: Assignment): Promise<boolean> {
  return (await modelFor(context, role)).protocol === 'schema'
}

/** A model that was not trained for tools writes poor code inside JSON, and its further edits seldom mend that. */
async function hasHadItsTry(context: RunContext, assignment: Assignment, mends: boolean): Promise<boolean> {
  // A coder's file may hold the work of earlier steps.
  if (assignment.role === 'coder' || !(await lacksToolCalls(context, assignment))) return false
  const { lane, workspace, seq, brief } = runOf(context).tasks[assignment.task]!
  const own = context.journal.events.slice(seq).filter((event) => event.lane === lane)
  const path = await onlyAsked(context, momentAt(context, workspace, context.journal.state.lastSeq))
  if (!path || own.some(isBlocked)) return false
  return mends ? isNamedIn(brief, path) : hasEditedBadly(own, path)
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
  const endsEarly = async (): Promise<string | undefined> =>
    (await hasHadItsTry(context, assignment, mends)) ? BAD_EDIT : undefined
  const result = await runTask(context, { ...assignment, endsEarly })
  const task = runOf(context).tasks[assignment.task]!
  const { lane, workspace } = task
  const finished = context.journal.events
    .slice(task.seq)
    .find(({ type, data }) => type === 'lane.finished' && data.task === task.task)!
  const end = momentAt(context, workspace, finished.seq)
  const own = context.journal.events.slice(task.seq, finished.seq).filter((event) => event.lane === lane)
  // What rules or people have refused is not tried in another way.
  if (own.some(isBlocked)) return result
  const handOver = async (path: string, mayStartAfresh: boolean): Promise<TaskResult> => {
    // Shown a wrong attempt, a small model copies it. Nobody else's work is lost by starting afresh.
    const afresh = mayStartAfresh && isOwnWork(end, (other) => other === lane, path)
    const [from, step] = afresh ? [{ ...end, tree: runOf(context).tree }, ''] : [end, task.brief]
    return (await generate(context, from, { task: task.task, path, step })) ?? result
  }
  const asked = result.text === BAD_EDIT && (await onlyAsked(context, end))
  if (asked) return handOver(asked, true)
  if (end.tree !== momentAt(context, workspace, task.seq).tree) return result
  const fumbled =
    hasFumbled(own) || (!mends && end.tree === runOf(context).tree && (await lacksToolCalls(context, assignment)))
  const onlyTalked = mends && !own.some(({ type }) => type === 'tool.requested')
  if (!fumbled && !onlyTalked && !result.text.includes('```')) return result

  const groups = await suspects(context, end, assignment)
  const edit = await shownEdit(context, end, groups, result.text)
  const suspect = !edit && (fumbled || onlyTalked) && (await onlySuspect(context, end, groups))
  // Talk is the right answer to failures that have nothing to do with the file.
  const path = suspect && (fumbled || isNamedIn(task.brief, suspect)) && suspect
  if (!(edit || path) || !(await isWanted())) return result
  if (path) return handOver(path, mends)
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
  const isOwn = (lane: string): boolean => lane === assignment.lane || lane.includes(RESCUE)
  const afresh =
    assignment.role === 'agent' && isOwnWork(start, isOwn, path) && (await lacksToolCalls(context, assignment))
  const from = afresh ? { ...start, tree: runOf(context).tree } : start
  const step = afresh
    ? paragraphs(
        failuresOf(context, start.tree, 'An earlier attempt was thrown away. It failed so:'),
        requestOf(context),
      )
    : ((await assignment.brief?.()) ?? '')
  return (await generate(context, from, { task, path, step })) ?? { status: 'failed', text: `${path} was not mended.` }
}
