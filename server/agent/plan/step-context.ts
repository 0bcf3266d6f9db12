import type { RoleName, ToolAnswer } from '../../protocol/events.ts'
import type { PlanStep } from '../../protocol/plans.ts'
import type { Plan } from '../../protocol/state.ts'
import { type Assignment, runTask } from '../lane.ts'
import { ownCall } from '../own-call.ts'
import { runChange, runMending } from '../rescue.ts'
import { paragraphs, type RunContext } from '../run.ts'
import { describeStep, stepReports } from './reports.ts'

/** The step cannot be done. Its workspace is thrown away, and the steps that depend on it are skipped. */
export class StepFailed extends Error {}

export interface StepContext extends RunContext {
  planId: string
  step: PlanStep
  /** The step's own workspace. Its lanes and tasks are named after it. */
  workspace: string
}

export function planOf({ journal, planId }: StepContext): Plan {
  return journal.state.plans[planId]!
}

/** What every agent on a step is told: the plan, what the steps before it found, and its own part. */
export function stepBrief(context: StepContext): string {
  const { step } = context
  const plan = planOf(context)
  const others = plan.steps.filter((other) => other.step !== step.step && !step.dependencies.includes(other.step))
  const before = plan.steps.filter((other) => step.dependencies.includes(other.step))
  return paragraphs(
    others.length > 0 &&
      `Other agents do these steps:\n${others.map((other) => describeStep(other).slice(0, 160)).join('\n')}`,
    before.length > 0 && `Done before yours:\n${stepReports(plan, before)}`,
    `Your step: ${describeStep(step)}`,
  )
}

/** Gives a task to the step's agent of this role, and returns its final words. */
export async function delegate(
  context: StepContext,
  role: RoleName,
  name: string,
  brief: Assignment['brief'] = () => stepBrief(context),
): Promise<string> {
  const { workspace, step } = context
  const { status, text } = await (role === 'debugger' ? runMending : role === 'coder' ? runChange : runTask)(context, {
    task: `${workspace}/${name}`,
    lane: `${workspace}/${role}`,
    role,
    workspace,
    paths: [step.target],
    brief,
  })
  if (status === 'failed') throw new StepFailed(text)
  return text
}

/** Calls a tool for the step. A call that rules or people refuse fails the step: no agent may try another way in. */
export async function stepCall(
  context: StepContext,
  name: string,
  tool: string,
  args: Record<string, unknown>,
): Promise<ToolAnswer> {
  const { workspace } = context
  const answer = await ownCall(
    context,
    { task: `${workspace}/${name}`, lane: workspace, workspace },
    { name: tool, arguments: args },
  )
  if (answer.metadata.blocked) throw new StepFailed(answer.error ?? '')
  return answer
}
