import { posix } from 'node:path'
import type { RoleName, ToolAnswer } from '../../protocol/events.ts'
import { fenced } from '../../protocol/format.ts'
import type { PlanAction } from '../../protocol/plans.ts'
import { isWithin } from '../../tools/paths.ts'
import { paragraphs, runOf } from '../run.ts'
import { writeTarget } from './generator.ts'
import { delegate, planOf, stepBrief, stepCall, type StepContext, StepFailed } from './step-context.ts'

function outputOf({ success, output, error }: ToolAnswer): string {
  if (!success) throw new StepFailed(paragraphs(error, output))
  return output
}

/** Runs a check, and has what it finds mended until it passes or the attempts are spent. */
async function checkAndMend(
  context: StepContext,
  tool: string,
  args: Record<string, unknown>,
  mender: RoleName,
): Promise<string> {
  for (let attempt = 1; ; attempt++) {
    const answer = await stepCall(context, `check-${attempt}`, tool, args)
    // Without an exit code the check did not run, and there is nothing to mend.
    if (answer.success || attempt > context.project.debugAttempts || !('exitCode' in answer.metadata))
      return outputOf(answer)
    const brief = (): string =>
      paragraphs(attempt === 1 && stepBrief(context), `${answer.error}\n${fenced(answer.output)}`, 'Fix the cause.')
    await delegate(context, mender, `mend-${attempt}`, brief)
  }
}

/** Planners often give a check a phrase or a command as its target. The check then covers everything. */
async function existingTarget({ repository, journal, workspace, step }: StepContext): Promise<string> {
  const target = posix.normalize(step.target).replace(/\/$/, '')
  return (await repository.list(journal.state.trees[workspace]!)).some(({ path }) => isWithin(path, target))
    ? target
    : '.'
}

async function runTests(context: StepContext): Promise<string> {
  const { step } = context
  const args = { test_path: await existingTarget(context) }
  const first = await stepCall(context, 'check-1', 'run_tests', args)
  if (first.metadata.noCommand) return delegate(context, 'tester', 'test')
  // Before any change, failing tests are what the plan set out to see.
  const untouched = planOf(context).progress[step.step]!.forkedFrom === runOf(context).tree
  if (untouched && 'exitCode' in first.metadata) return paragraphs(first.error, first.output)
  return checkAndMend(context, 'run_tests', args, 'debugger')
}

/** How each action is done. Each gives the step's output, or throws `StepFailed`. */
export const ACTIONS: Record<PlanAction, (context: StepContext) => Promise<string>> = {
  create_file: writeTarget,
  modify_file: writeTarget,
  delete_file: async (context) =>
    outputOf(await stepCall(context, 'delete', 'delete_file', { path: context.step.target })),
  run_tests: runTests,
  run_lint: async (context) =>
    checkAndMend(context, 'lint_code', { file_path: await existingTarget(context) }, 'coder'),
  install_deps: async (context) =>
    outputOf(await stepCall(context, 'install', 'install_package', { package: context.step.target })),
  review_code: (context) => delegate(context, 'reviewer', 'review'),
  refactor: (context) => delegate(context, 'coder', 'code'),
  research: (context) => delegate(context, 'research', 'research'),
  execute_code: (context) => delegate(context, 'tester', 'test'),
  custom: (context) => delegate(context, 'coder', 'code'),
}
