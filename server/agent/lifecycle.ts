import { explain, isDatabaseError } from '../db/trouble.ts'
import { testCommandsFor } from '../projects/detect.ts'
import type { Draft } from '../protocol/events.ts'
import { stepState } from '../protocol/reducer.ts'
import { MAIN, type SessionState } from '../protocol/state.ts'
import { Waiting, withdrawals } from '../sessions/approvals.ts'
import { followUpDelivery } from '../sessions/delivery.ts'
import type { Journal } from '../sessions/journal.ts'
import { Superseded } from '../sessions/log.ts'
import { finishedCall } from '../tools/call.ts'
import { Replanning, roundOf, type RunContext, runOf, Stopped } from './run.ts'
import { VERIFY_WORKSPACE } from './verify.ts'
import { conduct, type RunResult } from './workflow.ts'

export async function startRun(context: RunContext): Promise<void> {
  const { journal, project, repository } = context
  await context.exclusively(MAIN, async () => {
    const tree = journal.state.trees[MAIN]
    const tests = await testCommandsFor(project, repository, tree)
    await journal.transact((tx) => {
      const { run, mode, inbox } = tx.state
      if (run || inbox.length === 0) return
      // A merge may need no agent, who would read the other messages, so they wait for a run of their own.
      const merge = journal.events.find(
        ({ type, data, seq }) => type === 'message.posted' && data.intent === 'merge' && inbox.includes(seq),
      )
      tx.append({ type: 'run.started', data: { mode, tree, tests, merge: merge?.seq } })
    })
  })
}

/** Closes whatever the agents have open, so that every call has its result and every plan its end. */
function closeOpenWork(state: SessionState, why: string): Draft[] {
  const calls = Object.values(state.calls)
  const isPersonal = (callId: string): boolean => state.calls[callId]?.actor.kind === 'user'
  const lanes = Object.values(state.run?.tasks ?? {}).filter((task) => !task.result)
  const plans = Object.values(state.plans).filter((plan) => plan.startedAt && !plan.finishedAt)
  return [
    ...withdrawals(state, ({ task, subject }) => !isPersonal(task) && subject.kind !== 'delivery'),
    ...calls
      .filter((call) => !isPersonal(call.callId))
      .map((call) => finishedCall(call, { output: '', error: `Not run. ${why}` })),
    ...lanes.map(({ task, lane }): Draft => ({
      type: 'lane.finished',
      lane,
      data: { task, status: 'failed', text: why },
    })),
    ...plans.flatMap((plan): Draft[] => [
      ...plan.steps
        .filter(({ step }) => ['pending', 'in_progress'].includes(stepState(plan, step).status))
        .map(({ step }): Draft => ({
          type: 'step.finished',
          data: { planId: plan.planId, step, status: 'skipped', output: null, error: why },
        })),
      { type: 'plan.finished', data: { planId: plan.planId } },
    ]),
  ]
}

/** A new round starts from the main workspace as it is; what the last one had under way is closed. */
async function closeEarlierRound(context: RunContext): Promise<void> {
  const { journal } = context
  const run = runOf(context)
  const lastReplan = journal.events.findLast(({ type, data }) => type === 'lane.finished' && data.status === 'replan')
  const begun = Object.values(run.tasks).some((task) => task.seq > (lastReplan?.seq ?? 0))
  if (roundOf(run) > 1 && !begun)
    await journal.transact((tx) => tx.append(...closeOpenWork(tx.state, 'A new plan was asked for.')))
}

/** The run's result, or nothing when it must go round again. */
async function resultOf(context: RunContext, jobSignal: AbortSignal): Promise<RunResult | undefined> {
  try {
    context.signal.throwIfAborted()
    await closeEarlierRound(context)
    return await conduct(context)
  } catch (error) {
    // None of these says anything about the run itself, which the next job takes up.
    if (jobSignal.aborted || error instanceof Superseded || isDatabaseError(error)) throw error
    if (runOf(context).stopping) return { outcome: 'stopped' }
    if (error instanceof Waiting) throw error
    if (error instanceof Replanning) return undefined
    // This worker has lost its model or its disk, and another, or itself later, may well finish the run.
    if (!(error instanceof Stopped) && context.hold.isUnfit()) throw error
    const reason = explain(error, context.config.THREADSMITH_HOME)
    return { outcome: error instanceof Stopped ? 'stopped' : 'failed', reason }
  }
}

/** Takes the current run to its end, or throws `Waiting`. */
export async function driveRun(context: RunContext, jobSignal: AbortSignal): Promise<void> {
  const { journal, benches } = context
  while (journal.state.run) {
    const result = await resultOf(context, jobSignal)
    if (!result) continue
    const workspaces = [...Object.keys(journal.state.trees).filter((name) => name !== MAIN), VERIFY_WORKSPACE]
    await journal.transact((tx) => {
      const { run, trees } = tx.state
      const data = run?.stopping ? { outcome: 'stopped' as const } : result
      // A person changed files after the tests ran, so they must run again.
      if (data.evidence && data.evidence.tree !== trees[MAIN]) return
      const why = `The run ${data.outcome === 'stopped' ? 'was stopped' : 'ended'}.`
      tx.append(...closeOpenWork(tx.state, why), { type: 'run.finished', data })
      if (data.evidence) tx.append(...followUpDelivery(tx.state))
    })
    for (const name of workspaces) await benches.discard(context, name)
  }
}

/** Ends the work of a session that cannot be opened, which no retry would mend and nobody could otherwise stop. */
export async function giveUp(journal: Journal, cause: string): Promise<void> {
  const reason = `The session's files cannot be opened: ${cause}`
  await journal.transact((tx) => {
    const { run, inbox, mode, trees } = tx.state
    if (!run && inbox.length > 0) tx.append({ type: 'run.started', data: { mode, tree: trees[MAIN], tests: [] } })
    tx.append(
      ...closeOpenWork(tx.state, reason),
      ...withdrawals(
        tx.state,
        ({ task, subject }) => tx.state.calls[task]?.actor.kind === 'user' || subject.kind === 'delivery',
      ),
    )
    tx.append(...Object.values(tx.state.calls).map((call) => finishedCall(call, { output: '', error: reason })))
    if (tx.state.delivery) tx.append({ type: 'delivery.failed', data: { reason } })
    if (tx.state.run) tx.append({ type: 'run.finished', data: { outcome: 'failed', reason } })
  })
}
