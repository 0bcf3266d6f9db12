<script setup lang="ts">
import { count } from '../../server/protocol/format.ts'
import type { ProcessView } from '../../server/protocol/processes.ts'
import type { Look } from '../text/labels.ts'
import AppIcon from '../ui/AppIcon.vue'

const STATES: Record<ProcessView['state'], Look> = {
  ready: { label: 'Ready', icon: 'passed', tone: 'good' },
  draining: { label: 'Stopping', icon: 'spinner', tone: 'accent' },
  unfit: { label: 'Not ready', icon: 'failed', tone: 'bad' },
}

defineProps<{ processes: ProcessView[] }>()

function roleOf({ api, worker, jobs }: ProcessView): string {
  return worker ? `${api ? 'Server and worker' : 'Worker'} · ${count(jobs, 'session')}` : 'Server'
}
</script>

<template>
  <section class="card padded stack" aria-label="Processes">
    <h2>Processes</h2>
    <div v-for="(process, index) in processes" :key="index" class="row wrap">
      <code>{{ process.name }}</code>
      <span class="grow muted small">{{ roleOf(process) }} · version {{ process.version }}</span>
      <span class="badge" :class="STATES[process.state].tone">
        <AppIcon :name="STATES[process.state].icon" />{{ STATES[process.state].label }}
      </span>
    </div>
  </section>
</template>
