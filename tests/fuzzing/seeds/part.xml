<mujoco><worldbody><body name="d"><joint name="m"/><geom size=".1"/></body></worldbody></mujoco>
