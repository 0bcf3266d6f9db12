import { posix } from 'node:path'
import { isRewritable, rewriteFile } from '../rewrite.ts'
import { paragraphs, runOf } from '../run.ts'
import { knownFailures } from '../verify.ts'
import { delegate, planOf, stepBrief, type StepContext, StepFailed } from './step-context.ts'

/** The files that the new one must fit: those of earlier steps, and the rest of the plan's. */
function relatedFiles(context: StepContext): string[] {
  const { steps, estimated_files } = planOf(context)
  const before = steps.filter(({ step }) => context.step.dependencies.includes(step))
  return [...before.map(({ target }) => posix.normalize(target)), ...estimated_files]
}

/** Has the generator write the step's file. A coder takes over if it is large or that fails. */
export async function writeTarget(context: StepContext): Promise<string> {
  const { repository, journal, workspace, step } = context
  const path = posix.normalize(step.target)
  const tree = planOf(context).progress[step.step]!.forkedFrom
  const { tasks } = runOf(context)
  // The way is chosen once: after a restart the model's window may be another.
  const whole =
    tasks[`${workspace}/write-1`] || (!tasks[`${workspace}/code`] && (await isRewritable(context, tree, path)))
  const told = { related: relatedFiles(context), step: paragraphs(knownFailures(context), stepBrief(context)) }
  const saved = whole ? await rewriteFile(context, { name: workspace, workspace, tree, path, ...told }) : undefined
  if (saved?.metadata.blocked) throw new StepFailed(saved.error ?? '')
  const said = saved?.output ?? (await delegate(context, 'coder', 'code'))
  if (!(await repository.read(journal.state.trees[workspace]!, path)))
    throw new StepFailed(`${path} is not among the changes. ${said}`)
  return said
}
