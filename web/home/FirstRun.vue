<script setup lang="ts">
import { computed } from 'vue'
import type { Check } from '../../server/protocol/checks.ts'
import { count } from '../../server/protocol/format.ts'
import type { SlackView } from '../../server/protocol/slack.ts'
import type { Account } from '../../server/protocol/team.ts'
import { api } from '../api/http.ts'
import { projects, sessions, status } from '../api/overview.ts'
import { useLoaded } from '../api/use-request.ts'
import SampleButton from '../projects/SampleButton.vue'
import ErrorText from '../ui/ErrorText.vue'
import { isAboutModels, isDone, stateOf, type StepState } from './first-run.ts'
import FirstRunStep from './FirstRunStep.vue'

defineEmits<{ hide: [] }>()
const { data: slack, error: slackError } = useLoaded(() => api<SlackView>('GET /api/slack'))
const { data: people, error: peopleError } = useLoaded(() => api<{ users: Account[] }>('GET /api/users'))
const named = (wanted: string): Check[] =>
  status.value!.checks.filter(({ name }) => name === wanted || name.startsWith(`${wanted} on `))
const modelChecks = computed(() =>
  // What follows from another fault repeats that one's advice.
  status
    .value!.checks.filter(isAboutModels)
    .filter(({ fix }, index, all) => !fix || all.findIndex((other) => other.fix === fix) === index),
)
const result = computed(() =>
  sessions.value.find(({ outcome }) => outcome !== null && outcome !== 'failed' && outcome !== 'stopped'),
)
const teammates = computed(() => Math.max(0, (people.value?.users.length ?? 0) - 1))
const when = (done: unknown): StepState => (done ? 'ok' : 'open')
const states = computed(() => ({
  model: stateOf(modelChecks.value),
  sandbox: stateOf(named('Sandbox')),
  project: when(projects.value.length),
  result: when(result.value),
  slack: slack.value?.configured ? stateOf(named('Slack')) : 'open',
  teammates: when(teammates.value),
}))
const steps = computed(() => Object.values(states.value))
const done = computed(() => steps.value.filter(isDone).length)
</script>

<template>
  <section class="stack" aria-label="Get started">
    <div class="row head">
      <h2>Get started</h2>
      <progress :value="done" :max="steps.length" aria-label="Steps done" />
      <span class="grow muted small">{{ done }} of {{ steps.length }}</span>
      <button v-if="projects.length > 0" class="button quiet" @click="$emit('hide')">Hide</button>
    </div>
    <ol class="card divided" aria-label="Set-up">
      <FirstRunStep title="Model" :state="states.model" :checks="modelChecks" />
      <FirstRunStep title="Sandbox" :state="states.sandbox" :checks="named('Sandbox')" />
      <FirstRunStep title="Project" :state="states.project">
        <p v-if="projects.length > 0" class="muted clip">{{ projects.map(({ name }) => name).join(', ') }}</p>
        <template v-else>
          <p class="muted">
            Start with a project: a git repository. The sample is a small one with a failing test, and it opens even
            without a model.
          </p>
          <div class="row wrap">
            <SampleButton class="primary" />
            <RouterLink to="/projects/new" class="button">Add your repository</RouterLink>
          </div>
        </template>
      </FirstRunStep>
      <FirstRunStep title="First result" :state="states.result">
        <p v-if="result" class="clip">
          <RouterLink :to="`/sessions/${result.id}`">{{ result.title }}</RouterLink>
        </p>
        <p v-else class="muted">
          Ask for a change once there is a model and a project. Meanwhile, you can
          <RouterLink to="/recording">open the recording of a real run</RouterLink>.
        </p>
      </FirstRunStep>
      <FirstRunStep title="Slack" :state="states.slack" :checks="named('Slack')">
        <p v-if="slack && !slack.configured" class="muted">
          Optional. Make a Slack app from what <code>threadsmith slack manifest</code> prints, set
          <code>SLACK_BOT_TOKEN</code> and <code>SLACK_APP_TOKEN</code>, and restart.
        </p>
        <p v-else-if="slack && !slack.linkedAs" class="muted">
          <RouterLink to="/account">Link your account</RouterLink> to start work with <code>{{ slack.command }}</code>.
        </p>
        <ErrorText :error="slackError" />
      </FirstRunStep>
      <FirstRunStep title="Teammates" :state="states.teammates">
        <p class="muted">
          {{ teammates > 0 ? `You and ${count(teammates, 'other')}.` : 'Optional.' }}
          <RouterLink to="/people">Invite people</RouterLink> to watch, steer and approve.
        </p>
        <ErrorText :error="peopleError" />
      </FirstRunStep>
    </ol>
  </section>
</template>

<style scoped>
.head {
  min-height: var(--control);
}
progress {
  width: 90px;
  margin-left: 6px;
}
code {
  color: var(--text);
}
</style>
