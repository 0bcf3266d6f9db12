import type { EventData, SessionEvent } from '../protocol/events.ts'
import { FILE_ACTIONS } from '../protocol/plan-rules.ts'
import { MAIN, type SessionState } from '../protocol/state.ts'
import { mergeBranches } from './delivery/merge-branches.ts'
import { evidenceOf } from './evidence.ts'
import { type Assignment, runTask } from './lane.ts'
import { optionalTask } from './optional-task.ts'
import { clarify } from './plan/clarify.ts'
import { executePlan } from './plan/executor.ts'
import { agreePlan } from './plan/planner.ts'
import { stepReports, unfinishedSteps } from './plan/reports.ts'
import { autoCommit, reflect } from './reflect.ts'
import { hasBegun, runChange, runMending } from './rescue.ts'
import { readOutput, Triage } from './roles/outputs.ts'
import { messageAt, roundOf, type RunContext, runOf } from './run.ts'
import { failureBrief, isDebuggable, knownFailures, verify } from './verify.ts'

// The workflow reads as a script, but every part of it first looks in the log for its own result. Running it again
// after a wait or a crash therefore passes over what is done, and goes on where the log ends.

export type RunResult = EventData<'run.finished'>
type Way = 'none' | 'ask' | 'act' | 'plan' | 'merge'
type Worker = Pick<Assignment, 'lane' | 'role'>

/** These two lanes last for the whole session, so that a follow-up finds its history and a warm prompt cache. */
const AGENT: Worker = { lane: 'main', role: 'agent' }
const ANSWERER: Worker = { lane: 'ask', role: 'answerer' }

function wantsPlanAtOnce(context: RunContext): boolean {
  return runOf(context).messages.some((seq) => messageAt(context.journal.events, seq).intent === 'plan')
}

/** A change goes without a plan only on top of work that people let happen: their last word was a yes, or act mode. */
function hasLeave(state: SessionState, events: readonly SessionEvent[]): boolean {
  const last = events.findLast(
    ({ type, data }) =>
      type === 'plan.proposed' || type === 'plan.started' || (type === 'run.started' && data.mode === 'act'),
  )
  return last !== undefined && last.type !== 'plan.proposed' && state.run?.tree !== state.base.tree
}

async function triage(context: RunContext, reportsOnly = false): Promise<string | undefined> {
  const check = (text: string): string | undefined => readOutput(Triage, text).problem
  const lane = `triage-${runOf(context).number}`
  const text = await optionalTask(context, { task: 'triage', lane, role: 'triage', check, reportsOnly })
  return readOutput(Triage, text ?? '').value?.kind
}

/** In plan mode, what follows a result needs a new plan only if it is new work. */
async function chooseWay(context: RunContext): Promise<Way> {
  const run = runOf(context)
  if (roundOf(run) > 1) return 'plan'
  const { events, state } = context.journal
  if (run.merge) return 'merge'
  if (run.mode !== 'plan') return run.mode
  const first = run.messages.filter((seq) => seq < run.seq)
  if (first.every((seq) => messageAt(events, seq).intent === 'follow_up')) return 'act'
  const hasResult = events.some(
    ({ type, data }) => type === 'run.finished' && !['failed', 'stopped'].includes(data.outcome),
  )
  if (!hasResult || wantsPlanAtOnce(context)) return 'plan'

  const kind = await triage(context)
  // Thanks that came on the heels of a request must not cancel it.
  if (kind === 'thanks' && runOf(context).messages.length === 1) return 'none'
  if (kind === 'question') return 'ask'
  return kind === 'small_change' && hasLeave(state, events) && !context.project.planFollowUps ? 'act' : 'plan'
}

async function work(context: RunContext, worker: Worker): Promise<string> {
  const assignment = { task: 'work', ...worker }
  const asksForChange = async (): Promise<boolean> =>
    ['small_change', 'new_task'].includes((await triage(context, true)) ?? '')
  const { status, text } = await (worker === AGENT
    ? runChange(context, assignment, { isWanted: asksForChange })
    : runTask(context, assignment))
  if (status === 'failed') throw new Error(text)
  return text
}

/** Tests the changes and has them mended, within the budget. Gives the last thing that the debugger said. */
async function debug(context: RunContext, worker: Worker, evenUnchanged = false): Promise<string | undefined> {
  let said: string | undefined
  let failed: string | undefined
  for (let attempt = 1; attempt <= context.project.debugAttempts; attempt++) {
    const task = `debug-${roundOf(runOf(context))}.${attempt}`
    const { trees, installs } = context.journal.state
    const tree = trees[MAIN]
    const subject = `${tree} with ${installs.length} installs`
    let brief = ''
    if (!hasBegun(context, task)) {
      // An attempt that changed nothing would only be repeated.
      if ((tree === runOf(context).tree && !evenUnchanged) || subject === failed) break
      const verification = await verify(context, tree)
      if (!isDebuggable(verification)) break
      brief = failureBrief(verification)
      failed = subject
    }
    const { status, text } = await runMending(context, { task, ...worker, brief: () => brief })
    if (status === 'failed') break
    said = text
  }
  return said
}

/** The outcome comes from the runtime's own test run on the tree as it stands, and from nothing else. */
async function judge(context: RunContext, evenUnchanged = false): Promise<RunResult> {
  const { base, trees } = context.journal.state
  if (trees[MAIN] === runOf(context).tree && !evenUnchanged) return { outcome: 'answered' }
  const evidence = await evidenceOf(context.repository, base.tree, await verify(context, trees[MAIN]))
  await autoCommit(context)
  return { outcome: evidence.gap ? 'unverified' : 'verified', evidence }
}

async function act(context: RunContext): Promise<RunResult> {
  const summary = await work(context, AGENT)
  const afterDebugging = await debug(context, AGENT)
  return { ...(await judge(context)), summary: afterDebugging ?? summary }
}

async function merge(context: RunContext): Promise<RunResult> {
  const summary = await mergeBranches(context, AGENT)
  if (!summary) return { outcome: 'answered', summary: 'There was nothing new to merge.' }
  await debug(context, AGENT)
  // A merge commit is delivered even when it changes no file, and so needs its evidence.
  return { ...(await judge(context, true)), summary }
}

/** Each step's agent hears what people say after the plan was written, but does only its step. A coder does the rest. */
async function followThrough(context: RunContext, planId: string): Promise<void> {
  const { events } = context.journal
  const { number, messages, tasks } = runOf(context)
  const task = `${planId}/follow-through`
  const planned = events.findLast(({ type, lane }) => type === 'message.delivered' && lane?.startsWith('planner-'))!.seq
  const executed = events.findLast(({ type }) => type === 'plan.finished')!.seq
  const late = messages
    .filter((seq) => seq > planned && seq < executed)
    .map((seq) => `- ${messageAt(events, seq).text}`)
  if (!tasks[task] && (late.length === 0 || context.project.planFollowUps)) return
  const brief = (): string =>
    `The plan for the request is done. This was said after it was written:\n${late.join('\n')}\n` +
    'Your step: do what that asks and the code does not do yet. If there is nothing, change nothing and say so.'
  await runChange(context, { task, lane: `coder-${number}`, role: 'coder', brief })
}

async function plan(context: RunContext): Promise<RunResult> {
  const run = runOf(context)
  if (roundOf(run) === 1 && !wantsPlanAtOnce(context)) await clarify(context)
  const planId = await agreePlan(context)
  await executePlan(context, planId)
  await followThrough(context, planId)
  const executed = context.journal.state.plans[planId]!
  const edits = executed.steps.some(({ action }) => FILE_ACTIONS.includes(action) || action === 'refactor')
  const unfinished = unfinishedSteps(executed)
  // A plan that set out to mend failing tests is not done because its edits came to nothing.
  await debug(
    context,
    { lane: `debugger-${run.number}`, role: 'debugger' },
    edits && !unfinished && knownFailures(context) !== '',
  )

  const result = await judge(context)
  const unchanged = result.outcome === 'answered'
  if (unchanged && Object.values(executed.progress).some(({ status }) => status === 'failed'))
    return { outcome: 'failed', reason: unfinished }
  // No model is asked whether nothing is enough.
  if (unchanged && edits)
    return { ...result, reason: unfinished ?? "The plan's steps left every file as it was.", requestMet: false }
  return {
    ...result,
    reason: unfinished,
    ...(await reflect(context, result.evidence, stepReports(executed, executed.steps))),
  }
}

/** Takes a run to its result. Throws `Waiting` when it needs people first. */
export async function conduct(context: RunContext): Promise<RunResult> {
  switch (await chooseWay(context)) {
    case 'none':
      return { outcome: 'answered' }
    case 'ask':
      return { outcome: 'answered', summary: await work(context, ANSWERER) }
    case 'act':
      return act(context)
    case 'plan':
      return plan(context)
    case 'merge':
      return merge(context)
  }
}
