#pragma once

void c_nothing(void);
void c_spin(void);
void c_between(int depth);
void c_in_thread(void);
